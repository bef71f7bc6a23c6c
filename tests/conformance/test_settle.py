"""Telling the readings of undocumented points apart."""

import json

from harness import HERE, CommandTest

POINTS = HERE.parents[1] / "data/points"
OTHERS = json.loads((POINTS / "other-readings.json").read_text())


class Settle(CommandTest):
    def table(self, *arguments, status):
        rows = [line.split(" | ") for line in self.dmlref("settle", *arguments, status=status).splitlines()[2:-2]]
        return {row[0].removeprefix("| "): (row[2].strip("*"), row[3].removesuffix("|").strip()) for row in rows}

    def test_the_reference_follows_our_readings(self):
        self.assertEqual(self.table("--backend", "reference", status=0), dict.fromkeys(OTHERS, ("confirmed", "")))

    def test_every_other_reading_is_named_when_planted(self):
        for choice in range(max(map(len, OTHERS.values()))):
            self.dmlref("run", POINTS, "--out", "out.json")
            results = self.read("out.json")["results"]
            expected = dict.fromkeys(OTHERS, ("confirmed", ""))
            for row in results:
                for reading, outputs in list(OTHERS[row["name"]].items())[choice : choice + 1]:
                    row["outputs"] |= outputs
                    expected[row["name"]] = ("refuted", reading.replace("<", r"\<"))
            self.assertEqual(self.table(self.results(*results), status=1), expected)

    def test_other_answers(self):
        results = self.results(
            {"name": "cast-to-integer", "outputs": {"OutputTensor": [7, 7, 7]}},
            {"name": "wrap-padding", "error": "E_INVALIDARG", "message": "a|<b>"},
            {"name": "lstm-clip", "error": "DXGI_ERROR_DEVICE_REMOVED"},
        )
        table = self.table(results, status=1)
        self.assertEqual(table["cast-to-integer"], ("refuted", r"no known reading: OutputTensor is \[7,7,7]"))
        self.assertEqual(table["wrap-padding"], ("refuted", r"it fails with E_INVALIDARG: a\|\<b>"))
        self.assertEqual((table["lstm-clip"][0], table["resample-ties"]), ("open", ("open", "no result")))
        self.dmlref("settle", self.results(), status=2)
        self.assertIn("--backend", self.dmlref("settle", status=2))
