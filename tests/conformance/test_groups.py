"""Many failures, reduced to the bugs behind them."""

import random

from harness import CommandTest, result, tensor

FUNCTIONS = {"ELEMENT_WISE_ABS": abs, "ELEMENT_WISE_NEGATE": lambda x: -x, "ELEMENT_WISE_IDENTITY": lambda x: x}
FUNCTIONS |= {"ACTIVATION_RELU": lambda x: max(x, 0), "ELEMENT_WISE_CEIL": lambda x: x}


class Groups(CommandTest):
    def compare(self, count, is_wrong, *flags, seed=1, rows=(1, 2, 3)):
        """Random cases with whole numbers. Where `is_wrong` names a bug, about half of the elements are off."""
        draw = random.Random(seed)
        cases, results, bugs = [], [], {}
        for number in range(count):
            name, operator = f"case{number}", draw.choice(list(FUNCTIONS))
            sizes = [draw.choice(rows), draw.choice([2, 5, 8, 20, 32, 33, 48, 64, 70])]
            output = tensor(sizes, draw.choice(["FLOAT32", "FLOAT16"]))
            is_strided = draw.random() < 0.3
            row = [draw.randint(-9, 9) for _ in range(sizes[1])]
            desc = {"InputTensor": {**output, "Strides": [0, 1]} if is_strided else output, "OutputTensor": output}
            inputs = {"InputTensor": row if is_strided else row * sizes[0]}
            cases.append({"name": name, "type": operator, "desc": desc, "inputs": inputs})
            values = list(map(FUNCTIONS[operator], row)) * sizes[0]
            if bug := is_wrong(operator, output["DataType"], sizes, is_strided and sizes[0] > 1):
                bugs.setdefault(bug, []).append(name)
                values = [value + (at == 0 or draw.random() < 0.5) for at, value in enumerate(values)]
            results.append(result(name, values))
        self.sizes = {case["name"]: case["desc"]["OutputTensor"]["Sizes"] for case in cases}
        self.output = self.dmlref(
            "compare", self.cases(*cases), self.results(*results), "--report", "r.json", *flags, status=1
        )
        return bugs, {group["title"]: group["cases"] for group in self.read("r.json")["groups"]}

    def test_three_bugs_are_three_groups(self):
        def is_wrong(operator, data_type, sizes, is_strided):
            if operator == "ELEMENT_WISE_ABS" and sizes[1] > 32:
                return "ELEMENT_WISE_ABS, InputTensor.Sizes[-1] > 32"
            if operator == "ACTIVATION_RELU" and data_type == "FLOAT16":
                return "ACTIVATION_RELU, FLOAT16"
            return operator == "ELEMENT_WISE_NEGATE" and is_strided and "ELEMENT_WISE_NEGATE, a strided input"

        for seed in range(3):
            bugs, groups = self.compare(400, is_wrong, seed=seed)
            self.assertEqual({key: set(names) for key, names in groups.items()}, {k: set(v) for k, v in bugs.items()})
            for title, names in groups.items():
                rows, columns = self.sizes[names[0]]
                self.assertEqual(rows * columns, min(self.sizes[name][0] * self.sizes[name][1] for name in names))
                self.assert_says(self.output, f"{len(names)}  {title}\n", f"smallest: {names[0]}:")
        self.assertRegex(self.output, r"no such case passes; of the rest of ACTIVATION_RELU, \d+ cases pass")
        self.assertEqual(self.output.count("FAIL case"), 10)

    def test_a_bug_may_span_operators(self):
        for title, is_wrong in [
            ("FLOAT16", lambda operator, data_type, sizes, is_strided: data_type == "FLOAT16"),
            ("InputTensor.Sizes[-1] no multiple of 8", lambda operator, data_type, sizes, is_strided: sizes[1] % 8),
            ("InputTensor.Sizes[-1] > 48", lambda operator, data_type, sizes, is_strided: sizes[1] > 50),
        ]:
            self.assertEqual(list(self.compare(200, is_wrong)[1]), [title])

    def test_no_rule_is_made_up_for_random_failures(self):
        draw = random.Random(5)
        bugs, groups = self.compare(400, lambda *case: draw.random() < 0.1)
        self.assertCountEqual([name for names in groups.values() for name in names], bugs[True])
        self.assertEqual([title for title in groups if "Sizes" in title or "count" in title], [])

    def test_the_page_stays_small(self):
        self.compare(3000, lambda *case: True, "--report", "r.html", rows=[12])
        page = (self.folder / "r.html").read_text()
        self.assertLess(len(page.encode()), 5 << 20)
        self.assertEqual(page.count("Repeat: "), 3000)
        self.assertLess(len(self.output.splitlines()), 300)
