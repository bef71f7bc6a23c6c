"""Telling the readings of undocumented points apart."""

import json
import re

from harness import HERE, CommandTest

POINTS = HERE.parents[1] / "data/points"
CASES = json.loads((POINTS / "cases.json").read_text())["cases"]
CONFIRMED = {case["name"]: ("confirmed", "") for case in CASES}
OTHERS = json.loads((POINTS / "other-readings.json").read_text())


class Settle(CommandTest):
    def table(self, *arguments, status):
        rows = [line.split(" | ") for line in self.dmlref("settle", *arguments, status=status).splitlines()[2:-2]]
        return {row[0].removeprefix("| "): (row[2].strip("*"), row[3].removesuffix("|").strip()) for row in rows}

    def test_the_reference_follows_our_readings(self):
        self.assertEqual(self.table("--backend", "reference", status=0), CONFIRMED)

    def test_every_other_reading_is_named_when_planted(self):
        self.assertLessEqual(set(OTHERS), set(CONFIRMED))
        for choice in range(max(map(len, OTHERS.values()))):
            self.dmlref("run", POINTS, "--out", "out.json")
            results = self.read("out.json")["results"]
            expected = dict(CONFIRMED)
            for row in results:
                for reading, outputs in list(OTHERS.get(row["name"], {}).items())[choice : choice + 1]:
                    row["outputs"] |= outputs
                    expected[row["name"]] = ("refuted", re.sub(r"[<*]", r"\\\g<0>", reading))
            self.assertEqual(self.table(self.results(*results), status=1), expected)

    def test_a_backend_with_the_opposite_rules_refutes_every_point(self):
        answers = [{"name": case["name"]} | ({} if "error" in case else {"error": "E_INVALIDARG"}) for case in CASES]
        expected = {
            case["name"]: ("refuted", "it accepts the desc" if "error" in case else "it fails with E_INVALIDARG")
            for case in CASES
        }
        self.assertEqual(self.table(self.results(*answers), status=1), expected)

    def test_every_point_that_a_verdict_can_name_has_a_case(self):
        tables = [json.loads(file.read_text()) for file in (POINTS.parent / "operators").glob("*.json")]
        points = [point for table in tables for entry in table.values() for point in entry.get("open", [])]
        ids = {point["id"] for point in points if isinstance(point, dict)}
        self.assertEqual(ids - {name.partition("/")[0] for name in CONFIRMED}, set())

    def test_other_answers(self):
        results = self.results(
            {"name": "cast-to-integer", "outputs": {"OutputTensor": [7, 7, 7]}},
            {"name": "wrap-padding", "error": "E_INVALIDARG", "message": "a|<b>"},
            {"name": "lstm-clip", "error": "DXGI_ERROR_DEVICE_REMOVED"},
            {"name": "invalid/add1-int32", "error": "DXGI_ERROR_DEVICE_REMOVED"},
            {"name": "invalid/fused-swish", "unsupported": "no fusion"},
        )
        table = self.table(results, status=1)
        self.assertEqual(table["cast-to-integer"], ("refuted", r"no known reading: OutputTensor is \[7,7,7]"))
        self.assertEqual(table["wrap-padding"], ("refuted", r"it fails with E_INVALIDARG: a\|\<b>"))
        self.assertEqual((table["lstm-clip"][0], table["resample-ties"]), ("open", ("open", "no result")))
        self.assertEqual((table["invalid/add1-int32"][0], table["invalid/fused-swish"][0]), ("open", "open"))
        self.dmlref("settle", self.results(), status=2)
        self.assertIn("--backend", self.dmlref("settle", status=2))
