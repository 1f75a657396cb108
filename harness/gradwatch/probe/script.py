"""Run a plain script as `python SCRIPT` would, with an observer on its gradients."""

import builtins
import importlib
import linecache
import os
import sys
import traceback
import types
from typing import Any, List

from gradwatch.intercept.import_hook import after_importing
from gradwatch.intercept.places import is_user_file
from gradwatch.probe import setup
from gradwatch.probe.child import Outbox
from gradwatch.protocol.messages import Fault, Raised, RunScript, ScriptReport
from gradwatch.protocol.stable_text import describe_exception

_OBSERVERS = {"record": "gradwatch.recording", "diagnose": "gradwatch.diagnose.watching"}


def run(task: RunScript, outbox: Outbox) -> None:
    observers: List[Any] = []

    def publish(**ending: Any) -> None:
        outbox.publish((observers[0].summary() if observers else ScriptReport())._replace(**ending))

    def stop() -> None:
        publish(ending="stopped", detail=f"stopped after {task.steps} steps")
        # An exception would not get out of a graph, or past the script's own handlers.
        os._exit(0)

    def attach() -> None:
        """Only now: a script may set TensorFlow's variables before it imports it."""
        try:
            if not observers:
                module = importlib.import_module(_OBSERVERS[task.listener])
                setup.seed_generators()
                observers.append(module.observe_script(task.steps, publish, stop))
            observers[0].notice_new_libraries()
        except Exception as error:
            outbox.publish(Fault(f"cannot observe this TensorFlow: {error!r}"))
            os._exit(0)

    after_importing(("tensorflow", "keras", "tf_keras"), attach)
    try:
        _execute(task)
    except SystemExit as error:
        detail = f"called exit({error.code!r})" if error.code else None
        publish(ending="exited" if error.code else "finished", detail=detail)
    except BaseException as error:
        traceback.print_exc()
        publish(ending="raised", error=_located(error))
    else:
        publish(ending="finished")


def _execute(task: RunScript) -> None:
    folder = os.path.dirname(task.path)
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.argv = [task.path, *task.arguments]
    # Keeps the starter's module, and so this code's globals, alive.
    sys.modules["__starter__"] = sys.modules["__main__"]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = task.path
    if task.path.endswith(".ipynb"):
        vars(builtins).setdefault("display", print)
    for name, source in task.cells:
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        exec(compile(source, name, "exec", dont_inherit=True), vars(main))


def _located(error: BaseException) -> Raised:
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames if is_user_file(frame.filename)]
    if isinstance(error, SyntaxError) and error.filename and not places:
        places = [(error.filename, error.lineno)]
    file, line = places[-1] if places else (None, None)
    return describe_exception(error)._replace(file=file, line=line)
