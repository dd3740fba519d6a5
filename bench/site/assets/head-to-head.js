// The head-to-head page. Names are only ever set as text, never as markup.
(() => {
  "use strict";

  const data = window.benchVerdicts;
  const root = document.getElementById("head-to-head");
  const [a, b, profile, swap] = ["a", "b", "profile", "swap"].map((name) => root.querySelector(`[name="${name}"]`));
  const [verdict, cards, notes, table] = [".b-verdict", "[data-pair]", "[data-notes]", ".b-table"].map((selector) => root.querySelector(selector));
  const runs = () => data.profiles[profile.value];

  function make(tag, attributes, ...children) {
    const drawn = ["svg", "line", "circle"].includes(tag);
    const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  const signed = (value) => (Math.abs(value) < 0.05 ? "0.0" : `${value > 0 ? "+" : "−"}${Math.abs(value).toFixed(1)}`);
  const error = ({ stderr }) => (stderr ? make("small", {}, ` ±${stderr.toFixed(1)}`) : "");

  function card(run, side) {
    const figures = make("div", { class: "b-figures" });
    if (run.overall) figures.append(make("span", {}, run.overall.score.toFixed(1), error(run.overall)));
    if (run.speed) figures.append(make("span", {}, run.speed.number, make("small", {}, " tokens/s")));
    return make("div", { class: "b-card" },
      make("div", { class: "b-kicker" }, `Run ${side}`),
      make("a", { href: run.page }, run.name),
      figures,
      make("p", {}, [run.setting, run.speed && `speed ${run.speed.setting}`].filter(Boolean).join(" · ")),
      make("p", {}, run.asked ?? "Imported replies"));
  }

  function plot(found, reach) {
    const at = (value) => `${50 + (50 * value) / reach}%`;
    return make("svg", { style: "height:18px", "aria-hidden": "true" },
      make("line", { class: "b-zero", x1: "50%", x2: "50%", y1: -9, y2: 27 }),
      make("line", { class: "b-range", x1: at(found.low ?? found.difference), x2: at(found.high ?? found.difference), y1: 9, y2: 9 }),
      make("circle", { class: found.p < 0.05 ? "b-dot" : "b-ring", cx: at(found.difference), cy: 9, r: 4.5 }));
  }

  function row({ title, found, level }, reach) {
    const head = make("td", { "data-text": "" }, title);
    if (!found) return make("tr", { "data-level": level }, head, make("td", { colspan: 9 }));
    const figures = [
      found.low === null ? "" : `${signed(found.low)} to ${signed(found.high)}`,
      found.p < 0.001 ? "< 0.001" : found.p.toFixed(3),
      ...[found.score_a, found.score_b].map((score) => score.toFixed(1)),
      ...[found.only_a, found.only_b, found.n].map((count) => count.toLocaleString("en-US")),
    ];
    return make("tr", { "data-level": level }, head,
      make("td", {}, signed(found.difference), error(found)),
      make("td", { "data-plot": "" }, plot(found, reach)),
      ...figures.map((figure) => make("td", {}, figure)));
  }

  function rows(result, { fingerprint }) {
    const tasks = new Map(Object.entries(result.tasks));
    const lines = [{ title: "Overall", found: result.overall, level: "overall" }];
    for (const category of data.categories[fingerprint]) {
      lines.push({ title: category.name, found: result.categories[category.name], level: "category" });
      // A category of one task would only be repeated.
      if (category.tasks.length === 1) continue;
      lines.push(...category.tasks.map(({ name, title }) => ({ title, found: tasks.get(name), level: "task" })));
    }
    const ends = lines.flatMap(({ found }) => (found ? [found.low ?? 0, found.high ?? 0, found.difference] : []));
    return lines.map((line) => row(line, Math.max(5, ...ends.map(Math.abs))));
  }

  function rankNote({ overall }, { rank: ours }, { rank: theirs }) {
    const shareRank = ours && theirs && ours[0] <= theirs[1] && theirs[0] <= ours[1];
    if (!(shareRank && overall?.p < 0.05)) return [];
    return ["This holds for the two runs on their own. The leaderboard allows for testing every pair of runs, so their rank ranges overlap there."];
  }

  function show() {
    const pair = [a, b].map((select) => runs().find((run) => run.name === select.value));
    const result = a.value === b.value ? { refusal: "Pick two different runs." } : window.benchCompare(data, ...pair);
    verdict.textContent = result.refusal ?? result.summary;
    cards.replaceChildren(card(pair[0], "A"), card(pair[1], "B"));
    const lines = [...rankNote(result, ...pair), ...(result.notes ?? [])];
    notes.firstChild.replaceChildren(...lines.map((line) => make("li", {}, line)));
    notes.hidden = !lines.length;
    table.hidden = Boolean(result.refusal);
    table.querySelector("tbody").replaceChildren(...(result.refusal ? [] : rows(result, pair[0])));
  }

  function offer(wantedA, wantedB) {
    const names = runs().map((run) => run.name);
    for (const select of [a, b]) {
      select.replaceChildren(...runs().map((run) => new Option(run.name + (run.rank ? "" : " (not ranked)"), run.name)));
    }
    a.value = names.includes(wantedA) ? wantedA : names.find((name) => name !== wantedB);
    b.value = names.includes(wantedB) ? wantedB : names.find((name) => name !== a.value);
  }

  root.addEventListener("change", ({ target }) => {
    if (target === profile) offer(a.value, b.value);
    history.replaceState(null, "", `?${new URLSearchParams({ profile: profile.value, a: a.value, b: b.value })}`);
    show();
  });
  swap.addEventListener("click", () => {
    [a.value, b.value] = [b.value, a.value];
    root.dispatchEvent(new Event("change"));
  });

  const query = new URLSearchParams(location.search);
  if ([...profile.options].some((option) => option.value === query.get("profile"))) profile.value = query.get("profile");
  offer(query.get("a"), query.get("b"));
  show();
  root.hidden = false;
})();
