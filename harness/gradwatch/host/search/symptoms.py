"""What users say when they know only the symptom, its commonest causes, and the command for it.

The orders are editorial: by how often each is the answer in the reports behind the catalogue.
"""

from typing import NamedTuple


class SymptomQuery(NamedTuple):
    """`pattern` recognises such a query. `words` only restate the symptom, and do not score."""

    name: str
    pattern: str
    words: str
    advice: str
    command: str
    causes: tuple[str, ...]
    # Other cases with these outcomes fit it too.
    outcomes: tuple[str, ...] = ()


COMMONEST_NONE_CASES = (
    "tape/numpy_detour",
    "tape/concat_outside_tape",
    "keras/argmax_in_loss",
    "keras/round_in_loss",
    "tape/unwatched_tensor",
    "tape/op_after_tape",
    "data/targets_in_dict",
    "data/generator_yields_list",
)
_GENERAL = "gradient gradients grad grads model network training train loss value values returns"
_NOT = r"(not|t|never|no|stops?|stopped)"
SYMPTOMS = (
    SymptomQuery(
        "lost",
        r"\bno gradients?\b|gradients? do(es)? not exist"
        r"|\b(gradients?|grads?|tape) (\w+ ){0,3}(none|null)\b"
        r"|\b(none|null) (for )?(gradients?|grads?)|none values not supported",
        f"{_GENERAL} provided variable variables exist none null valueerror warning "
        "minimizing return",
        "This is how any None gradient shows; the commonest causes follow.",
        "gradwatch why SCRIPT",
        COMMONEST_NONE_CASES,
        ("none",),
    ),
    SymptomQuery(
        "nan",
        r"\b(nans?|inf|infinite|explod\w+|diverg\w+)\b",
        f"{_GENERAL} nan nans inf infinite becomes become goes turns suddenly few several epoch "
        "epochs step steps iterations batches during weights randomly first exploding explodes",
        "A NaN starts at one op, often long before the loss shows it; the commonest causes follow.",
        "gradwatch why SCRIPT --until-nan",
        (
            "numeric/sqrt_at_zero",
            "numeric/where_unselected_branch",
            "numeric/norm_at_zero",
            "precision/crossentropy_of_float16_probability",
            "rnn/nan_padded_inputs",
            "precision/additive_mask_overflow",
        ),
        ("nan", "inf"),
    ),
    SymptomQuery(
        "stuck",
        rf"\b{_NOT} (\w+ ){{0,2}}(learn|decreas|improv|converg|chang|updat|train|go(ing)? down)"
        r"|\b(loss|accuracy|weights?) (\w+ ){0,2}(stuck|constant|flat|same|plateau|unchanged)"
        r"|\b(always|constantly|only) (predict|output|return)|\bpredicts? (always|only|the same)",
        f"{_GENERAL} learn learning learns decrease decreasing decreases improve improving "
        "converge converging change changing changes update updating updated trained go going down "
        "stuck constant flat same stays stay remains accuracy weight weights plateau never "
        "epoch epochs",
        "Often a gradient or a weight is lost; the commonest causes follow.",
        "gradwatch why SCRIPT",
        (
            "keras/tf_variable_attribute",
            "keras/saturated_crossentropy",
            "keras/relu_on_output",
            "keras/variable_in_lambda",
            "keras/tf_module_ignores_layers",
            "tape/numpy_detour",
            "keras3/unfreezing_does_nothing",
            "precision/custom_loop_without_loss_scaling",
        ),
    ),
    SymptomQuery(
        "upgrade",
        r"\b(upgrad|migrat)\w*|\b(different|worse) (\w+ ){0,3}(versions?|releases?)\b",
        f"{_GENERAL} upgrade upgrading upgraded migrate migrating migration different worse "
        "results version versions release accuracy new keras",
        "Several things change without a word between releases; the commonest follow.",
        "gradwatch compare SCRIPT --tf OLD,NEW",
        (
            "keras/tf_variable_attribute",
            "keras/tf_module_ignores_layers",
            "keras3/training_false_leaks",
            "keras3/loss_weights_swapped",
            "keras3/dict_targets_swapped",
        ),
    ),
)
