"""Named sets of environment variables, such as oneDNN on, under which a release is measured."""

from collections.abc import Mapping, Sequence

import msgspec

from gradwatch.host.errors import UsageError, did_you_mean

# A result on a user's own environment is named after those of these that were in effect.
LEGACY_KERAS, ONEDNN, GPU = "legacy-keras", "onednn", "gpu"


class Profile(msgspec.Struct, frozen=True):
    """A named set of variables, which applies to the environments that meet `requires`."""

    name: str
    variables: tuple[tuple[str, str], ...]
    requires: tuple[str, ...] = ()

    @property
    def wants_gpu(self) -> bool:
        devices = dict(self.variables).get("CUDA_VISIBLE_DEVICES", "")
        return self.name.lower() == GPU or devices not in ("", "-1")

    @property
    def condition(self) -> str:
        return f"the profile {self.name} needs {', '.join(self.requires)}"


# oneDNN turns itself on by processor model, and the results would differ between machines.
DEFAULT = Profile("default", (("TF_ENABLE_ONEDNN_OPTS", "0"),))


def split_names(given: Sequence[str]) -> list[str]:
    return [name.strip() for text in given for name in text.split(",") if name.strip()]


def profile_named(name: str, known: Mapping[str, Profile]) -> Profile:
    profile = known.get(name) or known.get(name.lower())
    if profile is None:
        hint = did_you_mean(name, known) or f" The profiles are: {', '.join(known)}."
        raise UsageError(f"There is no profile '{name}'.{hint}")
    return profile
