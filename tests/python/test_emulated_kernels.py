"""One seed of emulated_kernels.py."""

import collections

import emulated_kernels


def test_sound_kernels_pass_shortcuts_are_named_and_bugs_fail_unnamed():
    found = collections.defaultdict(list)
    for kind, label, verdict in emulated_kernels.verdicts(seed=1):
        found[kind].append(verdict)
        assert verdict.passed or kind != "sound", f"{label}: {verdict.message}"
    assert len(found["sound"]) > 150 and len(found["bug"]) > 100 and len(found["shortcut"]) > 20
    assert {verdict.status for verdict in found["bug"]} == {"fail"}
    assert sum(bool(verdict.passes_under) for verdict in found["shortcut"]) >= 0.9 * len(found["shortcut"])
    assert sum(bool(verdict.passes_under) for verdict in found["bug"]) <= 0.15 * len(found["bug"])
