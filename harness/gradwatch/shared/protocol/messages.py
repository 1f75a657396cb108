"""The host sends `Describe` or a `Batch` of tasks, and gets one answer or a `Fault`."""

from typing import Any, Dict, List, NamedTuple, Optional, Tuple

from gradwatch.shared.protocol.findings import Finding, SeenPhase

Array = Any


class Describe(NamedTuple):
    pass


class Description(NamedTuple):
    python: str
    distributions: Dict[str, str]


class Fault(NamedTuple):
    """The harness or the machine failed, so nothing was learnt about TensorFlow."""

    reason: str


class Limits(NamedTuple):
    """`timeout` starts again whenever a task reports progress. A `memory_mib` of 0 is no limit."""

    timeout: float
    memory_mib: int
    output_mib: int


class Batch(NamedTuple):
    """Each task gets a `Reply`. If a process dies, only the task that it was running is lost."""

    tasks: List[Any]
    limits: Limits
    # These modules are imported before any task, and before forking.
    modules: Tuple[str, ...] = ()
    eager: bool = False
    fork: bool = False
    shares_process: bool = False


class Reply(NamedTuple):
    """`result` is the last one that the task published. The rest says how its process ended."""

    result: Any
    ended: str = ""
    status: Optional[int] = None
    timed_out: bool = False
    progress: str = ""
    output: str = ""


class Raised(NamedTuple):
    type: str
    message: str
    file: Optional[str] = None
    line: Optional[int] = None
    # Whether a library raised it, and not a line of the user's own.
    is_from_library: bool = False


class RunVariant(NamedTuple):
    source: str
    path: str
    variant: str
    rtol: Optional[float]
    atol: Optional[float]


class Observation(NamedTuple):
    """`values` has the observed and the expected value of each bad entry, as text."""

    outcome: str
    entries: Optional[Dict[str, str]] = None
    values: Optional[Dict[str, Dict[str, Optional[str]]]] = None
    error: Optional[Raised] = None
    detail: Optional[str] = None


class Comparing(NamedTuple):
    """Given the two sides' `names`, the log in `folder` is followed. Otherwise it is written."""

    folder: str
    names: Optional[Tuple[str, str]] = None
    rtol: Optional[float] = None
    is_same_script: bool = True
    # For the `as_written` observer: whether to run each `tf.function` eagerly.
    is_eager: bool = False
    has_same_arguments: bool = True


class RunScript(NamedTuple):
    """`cells` are pairs of a name for tracebacks and the source."""

    listener: str
    path: str
    cells: List[Tuple[str, str]]
    arguments: List[str]
    steps: Optional[int]
    # A module to run as `python -m` would. `path` is then the folder to run it in.
    module: Optional[str] = None
    comparing: Optional[Comparing] = None
    # Where the script's writes are set aside. Without it, the script changes the real files.
    writes_folder: Optional[str] = None
    ignore: Tuple[str, ...] = ()


class SeenGradient(NamedTuple):
    api: str
    file: Optional[str]
    line: Optional[int]
    position: int
    name: str
    status: str
    is_frozen: bool


class ApiUse(NamedTuple):
    """A call on the way to a loss. `points` are those of the sweep that each argument is at."""

    api: str
    file: str
    line: int
    dtype: str
    modes: List[str]
    points: Dict[str, List[str]]
    options: Dict[str, str]


class Difference(NamedTuple):
    """A place where two sides differ. `follows` counts the later differences that it causes."""

    what: str
    step: int
    variables: List[str]
    file: Optional[str]
    line: Optional[int]
    source: str
    explanation: str
    op: Optional[str] = None
    api: Optional[str] = None
    # "old" or "new": the side that raises, does not train, or is wrong by finite differences.
    faulty: Optional[str] = None
    # The possible causes, as ids in the table of causes, with the likeliest first.
    causes: Tuple[str, ...] = ()
    follows: int = 0
    case: Optional[str] = None
    finding: Optional[str] = None
    workaround: Optional[str] = None
    # The id of what `why` finds on one side only, and a sentence that says what that is.
    cause: Optional[str] = None
    note: Optional[str] = None


class FirstGradient(NamedTuple):
    """Summaries of the targets, the sources and the gradients of a line's first request."""

    file: str
    line: int
    targets: List[float]
    sources: List[float]
    gradients: List[float]


class Compared(NamedTuple):
    """`unchecked` says what could not be compared, and `failure` what broke in gradwatch."""

    differences: Tuple[Difference, ...] = ()
    variables: int = 0
    matched: int = 0
    # The public names of the layers, optimizers and distributions that the script used.
    parts: Tuple[str, ...] = ()
    unchecked: Tuple[str, ...] = ()
    remarks: Tuple[str, ...] = ()
    failure: Optional[str] = None
    has_draws: bool = False
    first: Tuple[FirstGradient, ...] = ()


class ScriptReport(NamedTuple):
    """Without an `ending`, the script was still running."""

    steps: int = 0
    gradients: Tuple[SeenGradient, ...] = ()
    findings: Tuple[Finding, ...] = ()
    zero_filled: Tuple[str, ...] = ()
    ran_functions_eagerly: bool = False
    ending: Optional[str] = None
    detail: Optional[str] = None
    error: Optional[Raised] = None
    remarks: Tuple[str, ...] = ()
    # What the rules found, and is a fault only if the user did not mean it.
    remarked: Tuple[Finding, ...] = ()
    # The findings that a comment or the `ignore` setting accepts.
    ignored: Tuple[Finding, ...] = ()
    # What became of the weights, such as "14 weights all received gradients and moved".
    weights: str = ""
    uses: Tuple[ApiUse, ...] = ()
    # Whether the script did something that may behave differently in a graph.
    may_differ_in_graphs: bool = False
    compared: Compared = Compared()
    phases: Tuple[SeenPhase, ...] = ()
    # Whether an error or a doubt arose only after an epoch or a loop had been ended early.
    has_late_doubt: bool = False


class Input(NamedTuple):
    """`values[i]` is its value at point `i`. Real dtypes take the real part."""

    name: str
    values: Array


class CheckCall(NamedTuple):
    """`source` defines `build(dtype)`, which returns a function and what holds its weights."""

    source: str
    inputs: List[Input]
    # The names of the points to check at. The first is an ordinary, generic point.
    points: List[str]
    # Pairs of a mode and a dtype.
    cells: List[Tuple[str, str]]
    # The `progress` of earlier tries that died, each with its outcome.
    fatal: Dict[str, str]
    # The folders that hold a team's own modules.
    paths: List[str]
    may_batch: bool = True
    # For a generated call, one of the ways in `sweep_grid` to check it.
    variation: str = ""
    # Whether checks may share TensorFlow's kernels and traces, which takes some patches to it.
    may_share: bool = False


class CallChecks(NamedTuple):
    """`outcomes["mode dtype"][point][argument]` is an outcome, or empty where no derivative exists.

    `details` is keyed by "mode dtype point argument", and `refusal` says why nothing could run.
    """

    arguments: List[str]
    outcomes: Dict[str, List[List[str]]]
    details: Dict[str, str]
    gradient_functions: List[str]
    refusal: Optional[str] = None


class ListApis(NamedTuple):
    namespaces: List[str]


class Inventory(NamedTuple):
    """The names of each public function and class, and the ops that have a gradient function."""

    apis: List[List[str]]
    gradient_functions: List[str]
