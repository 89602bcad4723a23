import json

import jsonschema
import pytest

from sparkeks.base.yamlfile import read_document
from sparkeks.model.project.reference import pool_schema, settings_reference, stack_schema


def test_generated_files_are_current(root):
    hint = "run `make generated`"
    assert json.loads((root / "schemas" / "stack.json").read_text()) == stack_schema(), hint
    assert json.loads((root / "schemas" / "pool.json").read_text()) == pool_schema(), hint
    assert (root / "docs" / "settings.md").read_text() == settings_reference(), hint


@pytest.mark.parametrize(("folder", "schema"), [("stacks", stack_schema), ("nodepools", pool_schema)])
def test_editors_accept_the_shipped_files(root, folder, schema):
    validator = jsonschema.Draft202012Validator(schema())
    problems = {p.name: list(validator.iter_errors(read_document(p).data)) for p in (root / folder).glob("*.yaml")}
    assert len(problems) >= 3
    assert not any(problems.values()), problems


def test_editors_flag_an_unknown_key_of_ours_only():
    validator = jsonschema.Draft202012Validator(stack_schema())
    assert validator.is_valid({"config": {"aws:region": "us-west-2", "aws:profile": "work"}})
    assert not validator.is_valid({"config": {"aws:region": "us-west-2", "sparkeks:netwrok": {}}})


def test_every_setting_is_explained():
    assert "| None |" not in settings_reference()
