"""What `why` says of a traced call, from the recorded sweeps."""

from gradwatch.host.jobs.known_faults import known_faults
from gradwatch.host.project import shipped_project
from gradwatch.host.results.sweep.store import read_sweep
from gradwatch.shared.protocol.messages import ApiUse


def test_a_fault_that_needs_an_option_is_cited_only_for_calls_with_it():
    """On 2.9, the gradient of an inverse is wrong with adjoint=True alone."""
    project = shipped_project()
    release = read_sweep(project.sweep_results, "2.9").environment
    for adjoint, remarks in (("True", 1), ("False", 0)):
        use = ApiUse("tf.linalg.inv", "a.py", 1, "float32", ["reverse"], {}, {"adjoint": adjoint})
        assert len(known_faults(project, release, [use])) == remarks


def test_a_remark_says_in_words_at_which_input_the_gradient_fails():
    project = shipped_project()
    release = read_sweep(project.sweep_results, "2.22").environment
    use = ApiUse("tf.linalg.pinv", "a.py", 1, "float32", ["reverse"], {"a": ["identity"]}, {})
    (remark,) = known_faults(project, release, [use])
    assert "in float32 when `a` is the identity matrix, as it is here. See" in remark
