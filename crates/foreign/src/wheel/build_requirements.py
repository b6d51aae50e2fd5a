"""Prints those of some requirements that another Python's environment does not meet."""
import json
import sys
from importlib.metadata import distributions

from packaging.requirements import InvalidRequirement, Requirement

question = json.loads(sys.argv[1])
version = question["version"]
markers = {
    "python_version": version.rpartition(".")[0],
    "python_full_version": version,
    "implementation_version": version,
}


def is_met(text, extra="", seen=set()):
    requirement = Requirement(text)
    if requirement.marker and not requirement.marker.evaluate({**markers, "extra": extra}):
        return True
    found = next(iter(distributions(name=requirement.name, path=question["path"])), None)
    if not found or not requirement.specifier.contains(found.version, prereleases=True):
        return False
    # An extra is met when all that it brings is.
    extras = {(requirement.name, name) for name in requirement.extras} - seen
    return all(is_met(other, name, seen | extras) for _, name in extras for other in found.requires or [])


try:
    print(json.dumps([text for text in question["wanted"] if not is_met(text)]))
except InvalidRequirement as error:
    sys.exit(str(error))
