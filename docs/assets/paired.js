// The paired comparison of `bench compare`, on the bits in data/verdicts.js. A test holds the two equal.
window.benchCompare = (() => {
  "use strict";

  const Z95 = 1.959963984540054;
  const ALPHA = 0.05;
  const DETECTABLE = 2.801585;
  const FEWEST_FLIPS = 6;
  const FEW_CLUSTERS = 50;
  const NO_ERROR = 1e-7;

  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const whole = (number) => number.toLocaleString("en-US");
  // Like Python, and unlike toFixed, this rounds an exact half to the even digit.
  const { format: points } = new Intl.NumberFormat("en-US", { minimumFractionDigits: 1, maximumFractionDigits: 1, roundingMode: "halfEven" });
  const fixed = (value) => (Number.isInteger(value * 4) ? points(value) : value.toFixed(1));

  // A power series near zero, and a continued fraction in the tail, where the series would lose its digits.
  function erfc(x) {
    const density = Math.exp(-x * x) / Math.sqrt(Math.PI);
    if (x < 2) {
      let [term, total] = [x, x];
      for (let k = 1; k < 60; k++) total += term *= (2 * x * x) / (2 * k + 1);
      return 1 - 2 * density * total;
    }
    let fraction = x;
    for (let k = 200; k > 0; k--) fraction = x + k / 2 / fraction;
    return density / fraction;
  }

  function mcnemar(onlyA, onlyB) {
    const flips = onlyA + onlyB;
    let logShare = -flips * Math.LN2;
    let tail = Math.exp(logShare);
    for (let k = 0; k < Math.min(onlyA, onlyB); k++) tail += Math.exp((logShare += Math.log((flips - k) / (k + 1))));
    return Math.min(1, 2 * tail);
  }

  function bits(text) {
    const bytes = atob(text);
    return (index) => (bytes.charCodeAt(index >> 3) >> (7 - (index & 7))) & 1;
  }

  function pairItems(layouts, a, b) {
    const places = new Map(layouts[b.layout].items.map((item, place) => [item, place]));
    const [rightA, rightB, openA, openB] = [a.right, b.right, a.unanswered, b.unanswered].map(bits);
    const { items, clusters } = layouts[a.layout];
    return items.flatMap((item, ours) => {
      const theirs = places.get(item);
      if (theirs === undefined) return [];
      return { a: rightA(ours), b: rightB(theirs), unanswered: openA(ours) | openB(theirs), cluster: clusters[ours] };
    });
  }

  // Each part is a task's pairs with its weight.
  const totalWeight = (parts) => sum(parts.map((part) => part.weight));
  const clusterCount = ({ pairs }) => new Set(pairs.map((pair) => pair.cluster)).size;
  const mean = (pairs, value) => sum(pairs.map(value)) / pairs.length;
  const lead = ({ a, b }) => a - b;
  const unseen = (count, centre) => (1 - (ALPHA / 2) ** (1 / count)) * (1 + Math.abs(centre));

  function stderr(parts, { aroundZero = false } = {}) {
    const [total, counts] = [totalWeight(parts), parts.map(clusterCount)];
    if (Math.min(...counts) < 2) return null;
    const terms = new Map();
    parts.forEach(({ pairs, weight }, index) => {
      const scale = ((weight / total) * (aroundZero ? 1 : Math.sqrt(counts[index] / (counts[index] - 1)))) / pairs.length;
      const centre = aroundZero ? 0 : mean(pairs, lead);
      for (const { a, b, cluster } of pairs) terms.set(cluster, (terms.get(cluster) ?? 0) + scale * (a - b - centre));
    });
    return Math.sqrt(sum([...terms.values()].map((term) => term * term)));
  }

  function difference(parts) {
    const [total, counts] = [totalWeight(parts), parts.map(clusterCount)];
    const weighted = (value) => sum(parts.map(({ pairs, weight }) => weight * mean(pairs, value))) / total;
    const everyPair = parts.flatMap((part) => part.pairs);

    const error = stderr(parts);
    const testError = Math.min(...counts) < FEW_CLUSTERS ? stderr(parts, { aroundZero: true }) : error;
    const gap = weighted(lead);
    const onlyA = everyPair.filter(({ a, b }) => a > b).length;
    const onlyB = everyPair.filter(({ a, b }) => a < b).length;

    const exact = parts.length === 1 && counts[0] === everyPair.length;
    let p;
    if (exact) p = mcnemar(onlyA, onlyB);
    else if (error === null || Math.abs(gap) < NO_ERROR) p = 1;
    else if (testError <= NO_ERROR) p = mcnemar(Math.min(Math.max(onlyA, onlyB), ...counts), Math.min(onlyA, onlyB));
    else p = Math.max(erfc(Math.abs(gap) / testError / Math.SQRT2), mcnemar(onlyA + onlyB, 0));
    const steady = parts.filter((part) => stderr([part]) <= NO_ERROR);
    const doubts = steady.map((part) => (part.weight / total) * unseen(clusterCount(part), mean(part.pairs, lead)));
    const margin = error > NO_ERROR ? Math.max(Z95 * error, Math.hypot(...doubts)) : unseen(sum(counts), gap);

    return {
      difference: 100 * gap,
      stderr: error === null ? null : 100 * error,
      low: error === null ? null : Math.max(-100, 100 * (gap - margin)),
      high: error === null ? null : Math.min(100, 100 * (gap + margin)),
      p,
      detectable: error > NO_ERROR ? 100 * Math.max(DETECTABLE * error, FEWEST_FLIPS / everyPair.length) : null,
      n: everyPair.length,
      only_a: onlyA,
      only_b: onlyB,
      unanswered: 100 * weighted(({ a, b, unanswered }) => (a - b) * unanswered),
      score_a: 100 * weighted(({ a }) => a),
      score_b: 100 * weighted(({ b }) => b),
    };
  }

  function sentence(a, b, found) {
    if (found.p < ALPHA) {
      const [better, worse] = found.difference > 0 ? [a, b] : [b, a];
      const margin = found.stderr ? ` ± ${fixed(Z95 * found.stderr)}` : "";
      return `${better} is better than ${worse} by ${fixed(Math.abs(found.difference))}${margin} points (95% interval).`;
    }
    if (!(found.only_a + found.only_b)) return `No difference shown: both runs got the same items right, out of ${whole(found.n)}.`;
    if (found.detectable === null || found.detectable >= 100) return "No difference shown: there are too few items to tell.";
    return `No difference shown; one above ${fixed(found.detectable)} points would probably have been.`;
  }

  // The stop of one run against the other, as A minus B.
  function earlyStop(a, b) {
    const [ours, theirs] = [[a, b], [b, a]].map(([run, other]) => run.stops.find((stop) => stop.against === other.name));
    return ours ?? (theirs && { ...theirs, difference: -theirs.difference, low: -theirs.high, high: -theirs.low });
  }

  function notes(a, b, measured, missing, partly) {
    const lines = [];
    for (const [where, found] of measured) {
      if (found?.p < ALPHA && found.unanswered && found.unanswered / found.difference >= 1 / 3) {
        const behind = found.difference > 0 ? b.name : a.name;
        lines.push(`${where}: truncated replies and missing answers cost ${behind} ${fixed(Math.abs(found.unanswered))} `
          + `points against the other run, in a gap of ${fixed(Math.abs(found.difference))}.`);
      }
    }
    if (missing.length) lines.push(`Not compared, for want of a score in both runs: ${missing.join(", ")}.`);
    if (partly.length) lines.push(`Compared only on the items that both runs answered: ${partly.join(", ")}.`);
    if (a.stopped || b.stopped) lines.push("After an early stop, differences tend to overstate the gap. Complete the run to measure them.");
    return [...lines, ...[a, b].flatMap((run) => run.caveats.map((caveat) => `Caveat of ${run.name}. ${caveat}`))];
  }

  // Returns what `bench compare --json` prints, or { refusal } where it refuses.
  return function compare(data, a, b) {
    const [categories, layouts] = [data.categories[a.fingerprint], data.layouts];
    if (a.fingerprint !== b.fingerprint) return { refusal: "The suite was changed between these runs, so they cannot be paired." };
    const tasks = categories.flatMap((category) => {
      const total = sum(category.tasks.map((task) => task.weight));
      return category.tasks.map(({ name, weight }) => ({ name, category, weight: weight / total / categories.length, pairs: [] }));
    });
    for (const task of tasks.filter(({ name }) => Object.hasOwn(a.tasks, name) && Object.hasOwn(b.tasks, name))) {
      const [ours, theirs] = [a.tasks[task.name], b.tasks[task.name]];
      if (ours.data !== theirs.data) return { refusal: `These runs read different items or prompts for ${task.name}, so they cannot be paired.` };
      task.pairs = pairItems(layouts, ours, theirs);
      task.partly = task.pairs.length < Math.max(...[ours, theirs].map(({ layout }) => layouts[layout].items.length));
    }
    const paired = tasks.filter((task) => task.pairs.length);
    if (!paired.length) return { refusal: "These runs have no scored items in common." };

    const names = (some) => some.map((task) => task.name);
    const measure = (some) => (some.every((task) => task.pairs.length) ? difference(some) : null);
    const byTask = paired.map((task) => [task.name, difference([{ ...task, weight: 1 }])]);
    const stop = earlyStop(a, b);
    let overall = measure(tasks);
    let summary = sentence(a.name, b.name, overall ?? difference(paired));
    if (stop) {
      const { low, high, p } = stop;
      overall = stop.only.length ? null : { ...difference(paired), difference: stop.difference, low, high, p, stderr: null, detectable: null, unanswered: null };
      summary = stop.summary;
    } else if (!overall) summary = `On ${names(paired).join(", ")} only: ${summary}`;
    return {
      summary,
      overall,
      categories: Object.fromEntries(categories.map((category) => [category.name, measure(tasks.filter((task) => task.category === category))])),
      tasks: Object.fromEntries(byTask),
      notes: notes(a, b, [["Overall", overall], ...byTask], names(tasks.filter((task) => !task.pairs.length)), names(paired.filter((task) => task.partly))),
    };
  };
})();
