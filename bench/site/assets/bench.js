// Sorting, filtering, profile tabs and hover values. Without this file the pages still show every figure.
(() => {
  "use strict";

  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const query = new URLSearchParams(location.search);

  // The address holds the view, so that a link shows others the same.
  function remember(key, value) {
    if (value) query.set(key, value);
    else query.delete(key);
    history.replaceState(null, "", `${location.pathname}${query.size ? "?" : ""}${query}${location.hash}`);
  }

  function setUpTabs(tabs) {
    const buttons = all("button", tabs);
    const show = (profile) => {
      for (const button of buttons) button.setAttribute("aria-pressed", button.value === profile);
      for (const panel of all("[data-profile]")) panel.hidden = panel.dataset.profile !== profile;
    };
    for (const button of buttons) {
      button.addEventListener("click", () => {
        show(button.value);
        remember("profile", button.value);
      });
    }
    show((buttons.find((button) => button.value === query.get("profile")) ?? buttons[0]).value);
    tabs.hidden = false;
  }

  function sortRows(rows, header, descending) {
    const collator = new Intl.Collator("en", { numeric: true, sensitivity: "base" });
    const isText = "text" in header.dataset;
    const value = (row) => row.cells[header.cellIndex].dataset.value;
    const name = (row) => row.cells[header.cellIndex].firstChild.textContent;
    const order = isText ? (a, b) => collator.compare(name(a), name(b)) : (a, b) => value(a) - value(b);
    // An empty score is neither high nor low: it comes last either way.
    const empty = (row) => !isText && value(row) === undefined;
    const sorted = rows.filter((row) => !empty(row)).sort((a, b) => (descending ? order(b, a) : order(a, b)));
    return [...sorted, ...rows.filter(empty)];
  }

  function setUpSorting(table, changed) {
    const rows = [...table.tBodies[0].rows];
    const headers = all("th[data-sort]", table);
    const sort = (header, descending) => {
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", descending ? "descending" : "ascending");
      table.tBodies[0].append(...sortRows(rows, header, descending));
    };
    for (const header of headers) {
      const button = document.createElement("button");
      button.append(...header.childNodes);
      header.append(button);
      header.addEventListener("click", () => {
        const current = header.getAttribute("aria-sort");
        const highFirst = !("text" in header.dataset || "rank" in header.dataset);
        const descending = current ? current === "ascending" : highFirst;
        sort(header, descending);
        remember("sort", (descending ? "-" : "") + header.dataset.sort);
        changed();
      });
      if (query.get("sort") === header.dataset.sort) sort(header, false);
      if (query.get("sort") === `-${header.dataset.sort}`) sort(header, true);
    }
  }

  function setUpBoard(board) {
    const controls = board.querySelector(".b-controls");
    const fields = all("[name]", board);
    const tables = all("table[data-table='board']", board);
    const buttons = all("[data-more]", board);
    const field = (name) => fields.find((one) => one.name === name)?.value ?? "";

    function filter() {
      const words = field("q").toLowerCase().split(/\s+/);
      const rows = tables.flatMap((table) => [...table.tBodies[0].rows]);
      const matches = new Set(rows.filter((row) => {
        const text = `${row.querySelector("[data-text]").textContent} ${row.dataset.model ?? ""}`.toLowerCase();
        return words.every((word) => text.includes(word))
          && ["", row.dataset.hardware].includes(field("hardware"))
          && Number(row.querySelector("[data-speed]")?.dataset.value ?? 0) >= Number(field("speed"));
      }));
      for (const row of rows) row.hidden = !matches.has(row);
      buttons.forEach((more, index) => {
        const listed = [...tables[index].tBodies[0].rows].filter((row) => !row.hidden);
        const rest = listed.slice(Number(more.dataset.more));
        for (const row of rest) row.hidden = true;
        more.hidden = !rest.length;
        more.textContent = `Show all ${listed.length} runs`;
      });

      const pages = new Set([...matches].map((row) => row.querySelector("a").getAttribute("href")));
      for (const mark of all(".b-plot a, .b-label", board)) {
        mark.toggleAttribute("data-dim", !pages.has(mark.dataset.page ?? mark.getAttribute("href")));
      }
      const count = matches.size ? `${matches.size} of ${rows.length} runs` : "No run matches";
      if (controls) controls.querySelector("output").value = matches.size < rows.length ? count : "";
    }

    for (const one of fields) {
      const wanted = query.get(one.name) ?? "";
      if (!one.options || [...one.options].some((option) => option.value === wanted)) one.value = wanted;
      one.addEventListener("input", () => {
        remember(one.name, one.value);
        filter();
      });
    }
    for (const more of buttons) {
      more.addEventListener("click", () => {
        more.dataset.more = Infinity;
        filter();
      });
    }
    for (const table of tables) setUpSorting(table, filter);
    if (controls) controls.hidden = false;
    filter();
  }

  // A browser shows an SVG title late, and on a touch screen never.
  function setUpTips() {
    const tip = Object.assign(document.createElement("div"), { className: "b-tip", hidden: true });
    document.body.append(tip);
    for (const title of all(".b-plot title")) {
      title.parentNode.dataset.tip = title.textContent;
      title.parentNode.setAttribute("aria-label", title.textContent);
      title.remove();
    }
    const show = (event) => {
      const target = event.target.closest?.("[data-tip]");
      tip.hidden = !target;
      if (!target) return;
      tip.textContent = target.dataset.tip;
      const box = target.getBoundingClientRect();
      const [x, y] = [event.clientX ?? box.x + box.width / 2, event.clientY ?? box.y];
      tip.style.left = "0";
      tip.style.left = `${Math.max(4, Math.min(x + 12, document.documentElement.clientWidth - tip.offsetWidth - 4))}px`;
      tip.style.top = `${Math.max(4, y - tip.offsetHeight - 10)}px`;
    };
    for (const type of ["pointermove", "pointerdown", "focusin"]) document.addEventListener(type, show);
    addEventListener("scroll", () => (tip.hidden = true), { passive: true });
  }

  all(".b-tabs").forEach(setUpTabs);
  all("[data-board]").forEach(setUpBoard);
  setUpTips();
})();
