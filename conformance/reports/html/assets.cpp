#include "reports/html/parts.h"

namespace dmlref::conformance::html {

const std::string_view head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 76rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere; }
[hidden] { display: none !important; }
h1 { font-size: 1.5rem; margin: 0; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
h3 { font-size: 1rem; margin: 0; }
h4 { font-size: 13px; margin: .75rem 0 0; }
ul { margin: .25rem 0 .5rem; padding-left: 1.2rem; }
.quiet, figcaption, small { color: #566072; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; overflow-wrap: break-word; }
th, td { border: 1px solid #e0e4ea; padding: 2px 8px; text-align: center; }
th { font-weight: 500; }
thead th { background: #f2f4f7; }
tbody th, td.text { text-align: left; }
td.pass { background: #e2f3e6; color: #17602b; }
td.skip { background: #eef0f3; color: #566072; }
td.inconclusive { background: #fbe7b2; color: #5f4300; }
td.fail { background: #b3261e; }
td.fail a { color: #fff; font-weight: 600; display: block; }
section { border: 1px solid #e0e4ea; border-left: 4px solid #b3261e; padding: .75rem 1rem; margin: .75rem 0; }
section.inconclusive { border-left-color: #d99a00; }
section.skip { border-left-color: #8a93a3; }
section.pass { border-left-color: #2e8548; }
:target { scroll-margin-top: 5rem; }
details:target > summary, section:target > h3 { background: #fff3cf; }
summary { cursor: pointer; padding: .15rem 0; }
details.case { font-size: 14px; }
details.case[open] { padding-bottom: .75rem; }
details.case > :not(summary) { margin-left: 1rem; }
pre { white-space: pre-wrap; font-size: 13px; margin: .25rem 0; }
form { position: sticky; top: 0; z-index: 1; background: #fff; padding: .5rem 0; display: flex; flex-wrap: wrap;
       gap: .5rem; align-items: center; border-bottom: 1px solid #e0e4ea; }
input, select { font: inherit; padding: .2rem .4rem; max-width: 100%; }
input { flex: 1 1 14rem; }
figure { margin: .75rem 0 0; font-size: 12px; }
.map { display: grid; grid-template-columns: auto minmax(0, auto); justify-content: start; gap: 2px 6px;
       overflow-wrap: normal; }
.down, .across { display: flex; justify-content: space-between; gap: 0 1em; }
.down { flex-direction: column; text-align: right; }
.across { grid-column: 2; }
svg { display: block; max-width: 100%; outline: 1px solid #c9cfd9; shape-rendering: crispEdges; }
i { display: inline-block; width: .85em; height: .85em; margin: 0 .3em 0 .9em; outline: 1px solid #c9cfd9; }
</style>
)";

const std::string_view script = R"js(<script>
const form = document.forms[0];
const cases = [...document.querySelectorAll(".case")].map(node => ({
  node,
  text: node.textContent.toLowerCase(),
  status: node.closest("section").className,
  operator: node.dataset.o,
  type: node.dataset.t,
}));
const choices = ["status", "operator", "type"];
for (const key of choices) {
  for (const value of [...new Set(cases.map(one => one[key]))].filter(Boolean).sort()) {
    form.elements[key].add(new Option(value));
  }
}
function filter() {
  const words = form.elements.text.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = choices.map(key => [key, form.elements[key].value]).filter(([, value]) => value);
  let shown = 0;
  for (const one of cases) {
    const fits = chosen.every(([key, value]) => one[key] === value) && words.every(word => one.text.includes(word));
    one.node.hidden = !fits;
    shown += fits;
  }
  const isFiltered = words.length + chosen.length > 0;
  for (const box of document.querySelectorAll("main section, .more")) {
    box.hidden = isFiltered && !box.querySelector(".case:not([hidden])");
    if (box.matches(".more")) box.open = isFiltered;
  }
  form.elements.count.value = `${shown} of ${cases.length} listed cases`;
}
function reveal(link) {
  form.reset();
  filter();
  for (let node = document.getElementById(link.hash.slice(1)); node; node = node.parentElement) node.open = true;
}
form.oninput = filter;
form.onsubmit = () => false;
form.hidden = false;
for (const link of document.links) link.onclick = () => reveal(link);
reveal(location);
</script>
)js";

} // namespace dmlref::conformance::html
