"""Check that the Skill's package has the files of a generated workflow Skill."""

from comet_authoring import SkillPackage, as_checks  # type: ignore[import-not-found]
from comet_checks import write_results  # type: ignore[import-not-found]
from scaffold.python.validation.core import load_test_context  # type: ignore[import-not-found]

package = SkillPackage.from_context(load_test_context())
write_results(as_checks(package.layout() + package.engine_contract()))
