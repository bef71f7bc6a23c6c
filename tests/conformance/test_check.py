"""Choosing, running and judging cases."""

import contextlib
import os
import pty
import subprocess

from harness import PROGRAM, CommandTest, add_case, copy_case, invalid_case, tensor, wrong_case


class Verdicts(CommandTest):
    def test_a_failure_gives_every_fact(self):
        output = self.dmlref("check", self.cases(add_case(), wrong_case()), status=1)
        self.assert_says(output, "FAIL wrong", "OutputTensor", "1 of 4", "25%", "[1, 0]", "1 passed, 1 failed")
        self.assert_says(output, "33 (0x42040000)", "33.5 (0x42060000)", "error 0.5", "0.0149", "ULP")

    def test_the_printed_command_repeats_just_that_failure(self):
        name = "it's $(a) `b` *"
        output = self.dmlref("check", self.cases(wrong_case(name), wrong_case(name + "2"), name="a b.json"), status=1)
        command = output.split("Repeat: ")[1].splitlines()[0]
        again = subprocess.run(command, shell=True, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assert_says(again.stdout, f"FAIL {name}:", "0 passed, 1 failed")

    def test_the_rules_of_a_tolerance(self):
        ulp = 2.0**-23
        table = [
            ("FLOAT32", 1 + 2 * ulp, 1, {"ulp": 2}, "pass"),
            ("FLOAT32", 1 + 3 * ulp, 1, {"ulp": 2}, "fail"),
            ("FLOAT32", 1.5, 1, {"abs": 0.25, "rel": 0.25}, "pass"),
            ("FLOAT32", 1.5, 1, {"abs": 0.25, "rel": 0.24}, "fail"),
            ("FLOAT32", -0.0, 0, {}, "pass"),
            ("FLOAT32", "nan", "nan", {}, "pass"),
            ("FLOAT32", "nan", 1, {"abs": 1e30}, "fail"),
            ("FLOAT32", 1, "nan", {"abs": 1e30}, "fail"),
            ("FLOAT32", "inf", "-inf", {"rel": 9}, "fail"),
            ("FLOAT32", 5, None, {}, "pass"),
            ("FLOAT16", "inf", 65504, {"ulp": 9}, "fail"),
            ("FLOAT16", 2.0**-24, -(2.0**-24), {"ulp": 2}, "pass"),
            ("FLOAT16", 2.0**-24, -(2.0**-24), {"ulp": 1}, "fail"),
            ("UINT64", 2**64 - 1, 2**64 - 2, {}, "fail"),
            ("INT64", -(2**63), 2**63 - 1, {"ulp": 1}, "fail"),
            ("INT8", -1, 0, {"ulp": 1}, "pass"),
        ]
        cases = [
            copy_case([actual], data_type, name=str(row), expected={"OutputTensor": [expected]}, tolerance=tolerance)
            for row, (data_type, actual, expected, tolerance, _) in enumerate(table)
        ]
        statuses = self.statuses("check", self.cases(*cases), status=1)
        self.assertEqual(list(statuses.values()), [row[-1] for row in table])

    def test_expected_values_count_without_a_tolerance(self):
        cases = [add_case(tolerance=None), {**wrong_case(), "tolerance": None}, add_case("bare", expected=None)]
        statuses = self.statuses("check", self.cases(*cases), status=1)
        self.assertEqual(statuses, {"add": "pass", "wrong": "fail", "bare": "pass"})

    def test_a_refusal_must_be_expected_and_an_expected_one_must_come(self):
        accepted = add_case("accepted", inputs=None, expected=None, error="e_invalidarg")
        refused = {**invalid_case("refused"), "error": None}
        rows = self.rows("check", self.cases(invalid_case(), accepted, refused), status=1)
        self.assertEqual([row["status"] for row in rows.values()], ["pass", "fail", "fail"])
        self.assertIn("accepted", rows["accepted"]["message"])
        self.assert_says(rows["refused"]["message"], "E_INVALIDARG", "BTensor")

    def test_an_expected_refusal_prints_nothing(self):
        self.assertEqual(len(self.dmlref("check", self.cases(invalid_case())).splitlines()), 1)

    def test_what_the_device_lacks_is_skipped(self):
        celu = {**copy_case([1], name="celu"), "type": "ACTIVATION_CELU"}
        celu["desc"]["Alpha"] = 1
        integers = add_case("integers", desc=dict.fromkeys(add_case()["desc"], tensor([4], "INT32")))
        cases = self.cases(copy_case([1], sizes=[1, 1, 1, 1]), celu, copy_case([1], "INT64", name="int64"), integers)
        rows = self.rows("check", cases, environment={"DMLREF_FEATURE_LEVEL": "2_0"})
        self.assertEqual([row["status"] for row in rows.values()], ["pass", "skip", "skip", "skip"])
        self.assertIn("needs feature level 3_0", rows["celu"]["message"])
        self.assertIn("INT64", rows["int64"]["message"])

    def test_fast_mode_is_held_to_the_bounds_and_not_to_the_tolerance(self):
        self.dmlref("check", self.cases(wrong_case()), environment={"DMLREF_PRECISION": "fast"})


class Bindings(CommandTest):
    def test_offsets_in_place_owned_and_strided_tensors(self):
        owned = add_case("owned", bindingOffsets={"BTensor": 32}, executionFlags="descriptors_volatile")
        owned["desc"]["BTensor"]["Flags"] = "OWNED_BY_DML"
        padded = add_case("padded", expected={"OutputTensor": [11, 22, None, 33, 44]})
        padded["desc"]["OutputTensor"] = tensor([2, 2], Strides=[3, 1], TotalTensorSizeInBytes=64)
        in_place = add_case("in place", inPlace={"OutputTensor": "BTensor"}, bindingOffsets={"BTensor": 48})
        output = self.dmlref("check", self.cases(owned, padded, in_place), "--debug-layer")
        self.assertTrue(output.startswith("3 passed"), output)
        self.assertEqual(self.output_of(self.cases(padded)), [11, 22, 0, 33, 44])

    def test_the_run_goes_on_after_a_device_removal(self):
        removing = copy_case([1, 2], name="removing", inPlace={"OutputTensor": "InputTensor"})
        removing["type"] = "TILE"
        removing["desc"]["Repeats"] = [1]
        rows = self.rows("check", self.cases(removing, add_case()), "--debug-layer", status=1)
        self.assertIn("DXGI_ERROR_DEVICE_REMOVED", rows["removing"]["message"])
        self.assertEqual(rows["add"]["status"], "pass")


class Selection(CommandTest):
    def setUp(self):
        super().setUp()
        self.names = ["GEMM/a", "GEMM/ab", "gemm/c", "GRU/a", "GRU/b"]
        self.file = self.cases(*map(add_case, self.names))

    def chosen(self, *arguments):
        return list(self.rows("check", self.file, *arguments))

    def test_filters(self):
        self.assertEqual(self.chosen("--filter", "GEMM"), self.names[:2])
        self.assertEqual(self.chosen("--filter", "gemm"), self.names[:3])
        self.assertEqual(self.chosen("--filter", "G*b", "--filter", "/c"), ["GEMM/ab", "gemm/c", "GRU/b"])
        self.assertEqual(self.chosen("--case", "GEMM/a"), ["GEMM/a"])

    def test_shards_divide_the_cases(self):
        shards = [self.chosen("--shard", f"{number}/3") for number in (1, 2, 3)]
        self.assertEqual([len(shard) for shard in shards], [2, 2, 1])
        self.assertCountEqual([name for shard in shards for name in shard], self.names)
        for bad in ("0/3", "4/3", "1", "1/", "1/3x"):
            self.assertIn("I/N", self.dmlref("check", self.file, "--shard", bad, status=2))

    def test_a_folder_may_hold_other_files(self):
        self.cases(add_case("deep"), name="more/deep.JSON")
        self.results()
        self.write("settings.json", "[1]")
        self.dmlref("check", ".", "--report", "report.json")
        self.assertEqual(list(self.rows("check", ".", self.file)), [*self.names, "deep"])

    def test_known_failures(self):
        cases = self.cases(wrong_case("a#1"), wrong_case("b/old"), add_case("mended"), wrong_case("new"))
        known = self.write("known.txt", "\ufeffa#1  # ticket 7\r\n# a comment\r\n\r\nb/*\r\nmended")
        rows = self.rows("check", cases, "--known-failures", known, status=1)
        self.assertEqual([row["status"] for row in rows.values()], ["skip", "skip", "pass", "fail"])
        self.assertIn("ticket 7", rows["a#1"]["message"])
        self.write(known, "a#1\nb/old\nmended\nnew\n")
        output = self.dmlref("check", cases, "--known-failures", known)
        self.assert_says(output, "3 known failures", "PASS mended")


class Usage(CommandTest):
    def test_trouble_is_status_2_with_a_reason(self):
        cases = self.cases(add_case())
        for arguments, message in [
            (["chek"], "did you mean check"),
            (["check", cases, "--fliter", "x"], "did you mean --filter"),
            (["check", cases, "--filter", "nothing"], "nothing was judged"),
            (["check", cases, "--profile", "tf23"], "a preset (default, tf32"),
            (["check", cases, "--backend", "refrence"], "did you mean reference"),
            (["check", cases, "--library", "x"], "--backend directml"),
            (["check", cases, "--report", "report.txt"], ".json, .xml"),
            (["check", cases, "--report", cases], "would replace"),
            (["check", cases, "--max-case-mib", "1.5"], "whole number"),
            (["check", cases, "absent.json"], "absent.json: cannot be read"),
            (["check", self.cases(name="empty.json")], "no cases"),
            (["run", cases], "--out"),
            (["run", cases, "--out", cases], "would replace"),
        ]:
            with self.subTest(arguments):
                self.assertIn(message, self.dmlref(*arguments, status=2))
        self.assertIn("DMLREF_THREADS", self.dmlref("check", cases, status=2, environment={"DMLREF_THREADS": "many"}))

    def test_version(self):
        self.assertRegex(self.dmlref("--version"), r"^dmlref \d+\.\d+\.\d+\n$")

    def test_only_a_terminal_gets_a_progress_bar(self):
        cases = self.cases(add_case())
        self.assertNotIn("0/1", self.dmlref("check", cases))
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        subprocess.run([PROGRAM, "check", cases], cwd=self.folder, stdout=terminal, stderr=terminal, check=True)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while block := os.read(screen, 4096):
                shown += block
        self.assertIn(b"] 0/1 add", shown)


class Bench(CommandTest):
    def test_rows_gain_a_median_and_inputs_are_made_up(self):
        cases = self.cases(add_case(inputs=None, expected=None), invalid_case())
        rows = self.rows("bench", cases, "--repeats", 7, "--dispatches", 3, "--debug-layer")
        self.assertEqual(rows["add"]["repeats"], 7)
        self.assertTrue(0 < rows["add"]["min_ms"] <= rows["add"]["median_ms"])
        self.assertEqual(rows["invalid"]["status"], "skip")

    def test_a_runner_cannot_be_timed(self):
        self.assertIn("can be timed", self.dmlref("bench", self.cases(add_case()), "--backend", "true", status=2))
