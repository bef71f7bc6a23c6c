"""Ways in which a run could be green without having checked its cases, lose data, or hang."""

import json
import os
import resource
import signal
import struct
import subprocess
import time
from xml.etree import ElementTree

from harness import (
    HERE,
    PROGRAM,
    CommandTest,
    add_case,
    cases_text,
    copy_case,
    invalid_case,
    limited,
    result,
    runner,
    tensor,
    wrong_case,
)

RIGHT = [11, 22, 33, 44]


def unlucky_case(name):
    """The adding runner gets it wrong."""
    return add_case(name, inputs={"ATensor": [13, 2, 3, 4], "BTensor": [10, 20, 30, 40]}, expected=None)


def npy(*values):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({len(values)},)}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + struct.pack(f"<{len(values)}f", *values)


class KnownFailures(CommandTest):
    def known(self, text):
        return ["--known-failures", self.write("known.txt", text)]

    def test_only_a_judged_result_is_covered(self):
        names = ["wrong", "refused", "missing", "short", "empty", "broke", "malformed"]
        cases = self.cases(*map(add_case, names[:-1]), add_case("malformed", type="?"))
        results = self.results(
            result("wrong", [0] * 4),
            {"name": "refused", "error": "E_INVALIDARG"},
            result("short", [11]),
            {"name": "empty", "outputs": {}},
            {"name": "broke", "error": "DXGI_ERROR_DEVICE_REMOVED"},
        )
        for text, covered in [("*", {"wrong", "refused"}), ("* # Crashes", {"wrong", "refused", "broke"})]:
            rows = self.rows("compare", cases, results, *self.known(text), status=1)
            self.assertEqual({name for name in names if rows[name]["status"] == "skip"}, covered)

    def test_a_crash_must_be_named(self):
        cases = self.cases(add_case("crash"), add_case())
        self.assertIn('"# crash"', self.dmlref("check", cases, *runner(), *self.known("crash  # rounds"), status=1))
        self.dmlref("check", cases, *runner(), *self.known("crash  # crash: driver 31"))

    def test_known_crashes_alone_judge_nothing(self):
        output = self.dmlref("check", self.cases(add_case("crash")), *runner(), *self.known("* # crash"), status=2)
        self.assertIn("nothing was judged", output)

    def test_a_dead_runner_is_never_known_and_is_given_up(self):
        cases = self.cases(add_case(), add_case("fatal crash"), *(add_case(f"later{number}") for number in range(9)))
        self.assertIn("9 failed", self.dmlref("check", cases, *runner(), *self.known("* # crash"), status=1))
        self.assertEqual(len((self.folder / "starts.txt").read_text().split()), 4)

    def test_entries_that_match_nothing_are_reported(self):
        known = self.known("wrong\nother shard\ngone\nGONE/*\n")
        cases = self.cases(wrong_case(), wrong_case("other shard"))
        output = self.dmlref("check", cases, *known, "--shard", "1/2", "--report", "r.json")
        self.assert_says(output, "entry gone", "entry GONE/*")
        self.assertEqual(len(self.read("r.json")["warnings"]), 2)


class Skips(CommandTest):
    def setUp(self):
        super().setUp()
        self.check = ["check", self.cases(add_case(), *(add_case(f"unsupported{n}") for n in range(3))), *runner()]

    def test_the_summary_leads_with_them(self):
        lines = self.dmlref(*self.check).splitlines()
        self.assertEqual(lines[-3:-1], ["Skipped 3 of 4 cases:", "      3  not today (such as unsupported0)"])

    def test_a_feature_level_that_caps_the_run_is_named(self):
        late = [{**copy_case([1], name=name), "type": name} for name in ("ELEMENT_WISE_NEGATE", "ACTIVATION_GELU")]
        early = copy_case([1], sizes=[1, 1, 1, 1])
        output = self.dmlref("check", self.cases(early, *late), environment={"DMLREF_FEATURE_LEVEL": "2_0"})
        self.assertIn("2  the device has only feature level 2_0, under DMLREF_FEATURE_LEVEL=2_0", output)

    def test_a_minimum(self):
        for least, status in [("1", 0), ("2", 1), ("25%", 0), ("25.1%", 1), ("1.5", 2), ("101%", 2), ("%", 2)]:
            self.dmlref(*self.check, "--min-passed", least, status=status)
        self.dmlref(*self.check, "--min-passed", 2, "--report", "r.xml", status=1)
        self.assertEqual(ElementTree.parse(self.folder / "r.xml").getroot().get("errors"), "1")

    def test_new_skips_can_be_forbidden(self):
        statuses = self.statuses(*self.check, "--known-skips", self.write("skips.txt", "*0\n*1"), status=1)
        self.assertEqual(list(statuses.values()), ["pass", "skip", "skip", "fail"])
        self.dmlref(*self.check, "--known-skips", self.write("skips.txt", "unsupported*"))


class Results(CommandTest):
    def test_unsupported_hides_nothing(self):
        skip = {"unsupported": "no"}
        results = self.results(
            {"name": "overrun", **skip, "overruns": ["OutputTensor"]},
            {"name": "broke", **skip, "error": "DXGI_ERROR_DEVICE_HUNG"},
            {**result("computed", [0] * 4), **skip},
            {"name": "invalid", "error": "E_INVALIDARG", "overruns": ["OutputTensor"]},
        )
        cases = self.cases(*map(add_case, ["overrun", "broke", "computed"]), invalid_case())
        self.assertEqual(set(self.statuses("compare", cases, results, status=1).values()), {"fail"})

    def test_results_without_a_case(self):
        compare = ["compare", self.cases(add_case()), self.results(result("add", RIGHT), result("stray", RIGHT))]
        self.assertIn("such as stray", self.dmlref(*compare, status=1))
        self.dmlref(*compare, "--allow-extra")
        self.dmlref(*compare, "--case", "add")

    def test_a_stale_result_is_an_error_even_where_it_would_pass(self):
        self.dmlref("run", self.cases(add_case()), "--out", "out.json")
        swapped = add_case(inputs={"ATensor": [10, 20, 30, 40], "BTensor": [1, 2, 3, 4]})
        reshaped = add_case(desc=dict.fromkeys(swapped["desc"], tensor([4])))
        flags = ["--allow-missing", "--known-failures", self.write("known.txt", "add")]
        for changed in (swapped, reshaped, add_case(executionFlags="ALLOW_HALF_PRECISION_COMPUTATION")):
            self.assertIn("stale", self.dmlref("compare", self.cases(changed), "out.json", *flags, status=1))
        respelled = add_case(type="element_wise_add", tolerance=None, note="new")
        respelled["inputs"]["ATensor"] = {"valueCount": 4, "valueStart": 1, "valueDelta": 1}
        self.dmlref("compare", self.cases(respelled), "out.json")

    def test_fingerprints_stay_the_same_in_every_release(self):
        self.dmlref("compare", HERE / "fixtures/cases-1.json", HERE / "fixtures/results-1-fingerprints.json")

    def test_a_null_never_passes_for_the_poison(self):
        values = {"UINT8": 123, "INT8": 123, "UINT16": 0x7B7B, "INT32": 0x7B7B7B7B, "FLOAT16": 61280}
        cases = self.cases(*(copy_case([1, value], name, name=name) for name, value in values.items()))
        for flags in ([], ["--exact"]):
            self.dmlref("compare", cases, self.results(*(result(n, [1, v]) for n, v in values.items())), *flags)
            rows = self.rows("compare", cases, self.results(*(result(n, [1, None]) for n in values)), *flags, status=1)
            self.assertEqual({row["message"] for row in rows.values()}, {"1 element was never written"})


class Finding(CommandTest):
    def setUp(self):
        super().setUp()
        self.cases(add_case(), name="suite/good.json")

    def test_a_linked_folder_is_followed_once(self):
        self.cases(wrong_case(), name="elsewhere/wrong.json")
        for link, target in [("suite/link", "../elsewhere"), ("suite/again", "link"), ("elsewhere/loop", "../suite")]:
            (self.folder / link).symlink_to(target)
        self.assertIn("1 passed, 1 failed", self.dmlref("check", "suite", status=1))

    def test_a_broken_link(self):
        (self.folder / "suite/link").symlink_to("../unmounted")
        self.assert_says(self.dmlref("check", "suite", status=2), "suite/link", "broken link", "1 passed")

    def test_a_path_or_filter_that_yields_no_case(self):
        (self.folder / "empty").mkdir()
        self.write("other/settings.json", "{}")
        for extra in (["empty"], ["other"], [self.cases(name="none.json")], ["--filter", "add", "--filter", "gemn"]):
            self.assert_says(self.dmlref("check", "suite", *extra, status=2), extra[-1], "1 passed")

    def test_cases_in_the_wrong_form(self):
        case = wrong_case()
        for content in ([case], case, {"cases": [case]}, {"Cases": []}, {"format": "mine", "tests": [case]}):
            self.write("suite/bare.json", json.dumps(content))
            self.assert_says(self.dmlref("check", "suite", status=2), "bare.json", "dmlref-cases/1")

    def test_a_fifo(self):
        os.mkfifo(self.folder / "suite/pipe.json")
        self.assertIn("pipe.json: not a regular file", self.dmlref("check", "suite", status=2, timeout=120))

    def test_utf16_is_named(self):
        for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32"):
            wide = self.write("wide.json", cases_text(add_case()).encode(encoding))
            for use in (
                ["check"],
                ["compare", "suite"],
                ["check", "suite", "--known-failures"],
                ["check", "--profile"],
            ):
                self.assertIn(f"wide.json: the text is in {encoding[:6].upper()}", self.dmlref(*use, wide, status=2))


class SourcePaths(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("private/secret.npy", npy(31337))

    def reading(self, path, name="suite/cases.json"):
        return self.cases(copy_case({"sourcePath": path}, sizes=[1]), name=name)

    def test_none_leaves_the_folders_given(self):
        self.write("suite-2/secret.npy", npy(31337))
        self.reading("")
        (self.folder / "suite/link").symlink_to("../private")
        (self.folder / "suite/link.npy").symlink_to("../private/secret.npy")
        ways = ["../private/secret.npy", "..\\private\\secret.npy", "../suite-2/secret.npy", "link/secret.npy"]
        for path in [*ways, "link.npy", str(self.folder / "private/secret.npy"), "../private/absent.npy"]:
            for given in ("suite", self.reading(path)):
                self.assertIn("--allow-folder", self.dmlref("check", given, status=2))
        self.dmlref("check", self.reading("link.npy"), "--allow-folder", "private")

    def test_nor_does_that_of_a_result(self):
        cases = self.cases(copy_case([1]), name="suite/cases.json")
        results = self.results(result("copy", {"sourcePath": "../private/secret.npy"}), name="suite/results.json")
        self.assertNotIn("31337", self.dmlref("compare", cases, results, status=1))
        self.assertIn("31337", self.dmlref("compare", cases, results, "--allow-folder", "private", status=1))

    def test_nor_does_that_of_a_model(self):
        resources = {"a": {"initialValues": {"sourcePath": "../private/secret.npy"}}}
        model = {"resources": resources, "dispatchables": {}, "commands": [{"type": "print", "resource": "a"}]}
        self.write("suite/model.json", json.dumps(model))
        self.folder /= "suite"
        self.assertIn("--allow-folder", self.dmlref("dispatch", "model.json", status=2))
        self.assertIn("31337", self.dmlref("dispatch", "model.json", "--allow-folder", "../private"))

    def test_the_repeat_command_keeps_a_folder_that_it_needs(self):
        self.write("suite/data/x.npy", npy(1))
        case = copy_case({"sourcePath": "../data/x.npy"}, sizes=[1], expected={"OutputTensor": [2]}, tolerance={})
        self.cases(case, name="suite/deep/cases.json")
        command = self.rows("check", "suite", status=1)["copy"]["repeat"]
        again = subprocess.run(command, shell=True, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertIn("outside the case's tolerance", again.stdout)


class Runners(CommandTest):
    def test_a_crash_after_the_last_answer(self):
        cases = self.cases(add_case("corrupts the heap"))
        for command in (["check", cases, "--report", "r.json"], ["run", cases, "--out", "out.json"]):
            self.assertIn("signal 9 (Killed) after its last answer", self.dmlref(*command, *runner(), status=1))
        self.assertEqual(len(self.read("r.json")["errors"]), 1)

    def test_run_with_a_dead_runner(self):
        self.dmlref("run", self.cases(add_case(), add_case("crash")), "--out", "out.json", *runner(), status=1)
        earlier = self.read("out.json")
        self.assertEqual([row.get("error") for row in earlier["results"]], [None, "RUNNER_FAILED"])
        self.dmlref("run", self.cases(add_case("fatal crash"), add_case()), "--out", "out.json", *runner(), status=1)
        self.assertEqual(self.read("out.json"), earlier)

    def test_a_detached_child_holds_nothing_up_and_is_ended(self):
        for name, timeout, message in [("detach, hang", 2, "within 2 s"), ("detach, crash", 500, "signal 9")]:
            output = self.dmlref(
                "check", self.cases(add_case(name)), *runner(), "--timeout", timeout, status=1, timeout=120
            )
            self.assertIn(message, output)
            self.assertRaises(ProcessLookupError, os.kill, int((self.folder / "detached.txt").read_text()), 0)

    def test_a_runner_may_detach_itself(self):
        self.dmlref("check", self.cases(add_case()), "--backend", runner()[1].replace("exec", "setsid -f", 1))


class Output(CommandTest):
    def test_a_full_stdout(self):
        for arguments in (["check", self.cases(add_case())], ["spec", "GEMM"], ["--help"]):
            with open("/dev/full", "w") as full:
                command = [PROGRAM, *arguments]
                done = subprocess.run(command, cwd=self.folder, stdout=full, stderr=subprocess.PIPE, check=False)
            self.assertEqual(done.returncode, 2)
            self.assertIn(b"stdout cannot be written", done.stderr)

    def test_a_limit_on_file_sizes_kills_no_command(self):
        small = limited(resource.RLIMIT_FSIZE, 100)
        for arguments in (
            ["generate", "--quick", "--operator", "ELEMENT_WISE_ABS"],
            ["export", self.cases(add_case())],
        ):
            self.assertIn("File too large", self.dmlref(*arguments, "--out", "out", status=2, **small))
            self.assertEqual([path for path in (self.folder / "out").rglob("*") if path.is_file()], [])

    def test_a_report_replaces_no_input(self):
        cases = self.cases(add_case())
        for flag in ([], ["--known-failures"], ["--known-skips"], ["--profile"]):
            self.write("mine.json", "half")
            self.assertIn(
                "would replace", self.dmlref("check", cases, *flag, "mine.json", "--report", "mine.json", status=2)
            )

    def test_shrinking_replaces_no_file(self):
        original = self.read(self.cases(unlucky_case("a"), add_case(), name="suite/a.json"))
        for _ in range(2):
            self.dmlref("check", "suite", "--case", "a", *runner(), "--shrink", "suite", status=1)
        self.assertEqual(self.read("suite/a.json"), original)
        self.assertEqual(sorted(path.name for path in (self.folder / "suite").iterdir()), ["a-2.json", "a.json"])
        self.assertIn("3 passed", self.dmlref("check", "suite"))

    def test_shrunk_names_outside_ascii_stay_apart(self):
        names = ["加法", "减法"]
        cases = self.cases(*map(unlucky_case, names))
        rows = [self.rows("check", cases, "--case", name, *runner(), "--shrink", "small", status=1) for name in names]
        self.assertEqual(
            [self.read(row[name]["shrunk"])["cases"][0]["name"] for row, name in zip(rows, names, strict=True)], names
        )


def roi_align(name, samples):
    desc = {"InputTensor": tensor([1, 1, 2, 2]), "ROITensor": tensor([1, 4]), "OutputTensor": tensor([1, 1, 1, 1])}
    desc |= {"BatchIndicesTensor": tensor([1], "UINT32"), "ReductionFunction": "AVERAGE", "InterpolationMode": "LINEAR"}
    desc |= {"SpatialScaleX": 1, "SpatialScaleY": 1, "OutOfBoundsInputValue": 0}
    desc |= {"MinimumSamplesPerOutput": samples, "MaximumSamplesPerOutput": samples}
    inputs = {"InputTensor": [1, 2, 3, 4], "ROITensor": [0, 0, 2, 2], "BatchIndicesTensor": [0]}
    return {"name": name, "type": "ROI_ALIGN", "desc": desc, "inputs": inputs}


class LongWork(CommandTest):
    def test_a_huge_sample_count_is_refused(self):
        rows = self.rows(
            "check", self.cases(roi_align("huge", 2**32 - 1), roi_align("many", 20)), status=1, timeout=120
        )
        self.assertIn("MinimumSamplesPerOutput is 4294967295", rows["huge"]["message"])
        self.assertEqual(rows["many"]["status"], "pass")

    def test_a_signal_stops_it_and_the_report_has_what_was_done(self):
        cases = self.cases(wrong_case(), roi_align("for days", 2**20), add_case())
        results = self.results(result("wrong", [0] * 4), result("for days", [2.5]))
        for number, command in [(signal.SIGINT, ["check", cases]), (signal.SIGTERM, ["compare", cases, results])]:
            arguments = [PROGRAM, *command, "--max-case-mib", str(2**30), "--report", "r.json", "--report", "r.xml"]
            with subprocess.Popen(arguments, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
                self.addCleanup(run.kill)
                run.stdout.readline()
                time.sleep(0.2)
                run.send_signal(number)
                self.assertEqual(run.wait(timeout=120), 130)
            report = self.read("r.json")
            self.assertEqual(([row["name"] for row in report["cases"]], report["interrupted"]), (["wrong"], True))
            self.assertIn("interrupted after 1 of 3 cases", (self.folder / "r.xml").read_text())
