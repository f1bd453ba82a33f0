import pytest

PRIVATE = [
    ".git/config",
    ".comet/eval/x",
    ".env",
    "lib/.env.local",
    "out/report.md",
    "old/log/0001.open",
    "v/pyvenv.cfg",
]
ANSWERS = ["evals/notes.txt", "fixtures/a/b", "unused/task.toml", "unused/validation/v.py"]


def test_answers_secrets_and_logs_are_not_installed_even_through_links(skill):
    for index, path in enumerate(PRIVATE + ANSWERS):
        (skill.root / f"link{index}").symlink_to(skill.write(path))
    skill.write("comet/skill.yaml")
    skill.write("ci/other.yml", skill.HEAD)
    skill.write("scripts/run.py")
    (skill.root / "manifest").symlink_to("comet/eval.yaml")
    suite = skill.inline("expect: {files: [a]}\nworkspace: fixtures/a", outputs=(skill.root / "out",))
    assert skill.installed(suite) == ["SKILL.md", "comet/skill.yaml", "scripts/run.py"]


def test_what_a_withheld_link_points_to_is_withheld_too(skill):
    (skill.root / ".env").symlink_to(skill.write("config/keys"))
    (skill.root / "evals").symlink_to(skill.write("qa/a").parent)
    skill.package()
    (skill.root / "tasks/pack/validation/shared.py").symlink_to(skill.write("common/answers.py"))
    assert skill.installed(skill.compile()) == ["SKILL.md"]


def test_another_manifests_fixtures_are_withheld(skill):
    skill.write("fixtures/a b/c")
    skill.inline("expect: {files: [a]}\nworkspace: fixtures/a b  # note")
    skill.write("comet/other.yaml", skill.HEAD)
    assert skill.installed(skill.compile(target="comet/other.yaml")) == ["SKILL.md"]


def test_the_full_package_has_the_answers_but_no_secrets(skill):
    for path in PRIVATE + ANSWERS:
        skill.write(path)
    suite = skill.inline(profile="authoring-skill", outputs=(skill.root / "out",))
    assert skill.files(suite, suite.skill.skills[0].package) == ["SKILL.md", "comet/eval.yaml", *ANSWERS]
    assert skill.inline().skill.skills[0].package is None


def test_adding_tests_keeps_the_skills_hash_and_editing_it_does_not(skill):
    before = skill.compile().skill.hash
    skill.write("fixtures/a/b")
    assert skill.inline("expect: {files: [a]}\nworkspace: fixtures/a").skill.hash == before
    skill.write("scripts/run.py")
    assert skill.compile().skill.hash != before


@pytest.mark.parametrize(("declared", "name"), [("other", "other"), ("../up", "notes"), ("", "notes")])
def test_the_name_is_the_frontmatters_if_that_is_safe(skill, declared, name):
    skill.write("SKILL.md", f"---\nname: {declared}\ndescription: A\n---\n")
    assert skill.compile().skill.name == name
    assert skill.compile("skill: {name: given}").skill.name == "given"
    assert skill.compile(skill_name="flag").skill.name == "flag"


def test_a_bom_stays_in_the_text_for_adapters_to_see(skill):
    text = "\ufeff" + skill.compile().skill.skills[0].text
    skill.write("SKILL.md", text)
    assert skill.compile().skill.skills[0].text == text


def test_crlf_reads_like_a_clean_file(skill):
    clean = skill.compile().skill.skills[0]
    skill.write("SKILL.md", clean.text.replace("\n", "\r\n"))
    suite = skill.compile()
    assert (suite.skill.skills[0].text, suite.errors, suite.warnings) == (clean.text, [], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ufeff---\nname: notes\ndescription: A\n---\n", "byte order mark"),
        ("---\rname: notes\rdescription: A\r---\r", "CR alone"),
        ("--- \nname: notes\ndescription: A\n---\n", "Qoder misses"),
        ("---\nname: notes\ndescription:\xa0A\n---\n", "no-break space"),
        ("---\nname: notes\ndescription: Use when: asked\n---\n", "Put quotes"),
        ("---\nname: notes\n---\n", "description is missing"),
        ("---\nname: notes\nname: notes\ndescription: A\n---\n", "given twice"),
        ("---\nname: notes\ndescription: A\nlicence: MIT\n---\n", 'Did you mean "license"?'),
        ("---\nname: My_Notes\ndescription: A\n---\n", "lower-case"),
        ("---\nname: other\ndescription: A\n---\n", "should match"),
        pytest.param(f"---\nname: notes\ndescription: {'a' * 1025}\n---\n", "allows 1,024", id="long"),
    ],
)
def test_a_flawed_skill_gets_a_warning(skill, text, message):
    skill.write("SKILL.md", text)
    suite = skill.compile()
    assert suite.errors == [] and suite.skill.skills[0].declared_name
    assert any(message in str(warning) for warning in suite.warnings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Notes", "no frontmatter"),
        ("\n---\nname: a\n---\n", "blank space"),
        ("---\n---\n", "neither a name"),
        ("---\nname: a\n---\n".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_skill_with_no_usable_frontmatter_is_refused(skill, text, message):
    skill.write("SKILL.md", text)
    assert message in skill.error(skill.compile())
