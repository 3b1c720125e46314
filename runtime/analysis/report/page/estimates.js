// Histograms and densities of samples.

const ascending = values => Float64Array.from(finite(values)).sort();
const quantileOf = (sorted, probability) => sorted[Math.round(probability * (sorted.length - 1))];

// Counts in equal bins, as rectangles. Values on a coarse lattice, such as small counts, get a bin each.
function histogram(values, bins = 30) {
  const sorted = ascending(values);
  if (sorted.length === 0) return [];
  const range = sorted.at(-1) - sorted[0];
  const gap = sorted.reduce((least, value, k) => k > 0 && value > sorted[k - 1] ? Math.min(least, value - sorted[k - 1]) : least, Infinity);
  let [low, width] = [sorted[0], range / bins];
  if (range === 0) [low, width, bins] = [low - (Math.abs(low) || 1) / 100, (Math.abs(low) || 1) / 50, 1];
  else if (range < 20 * bins * gap) {
    [low, width] = [low - gap / 2, gap * Math.ceil(width / gap)];
    bins = Math.ceil((range + gap / 2) / width);
  }
  const bars = Array.from({length: bins}, (_, bin) => ({x: low + bin * width, x2: low + (bin + 1) * width, y: 0, y2: 0}));
  for (const value of sorted) bars[Math.min(bins - 1, Math.floor((value - low) / width))].y++;
  return bars;
}

// Silverman's rule on the densest quarter and half too, so that a narrow peak is not smeared over a wide sample.
function bandwidth(sorted) {
  const shortest = share => {
    const length = Math.max(1, Math.floor(share * sorted.length));
    return sorted.reduce((least, value, k) => k < length ? least : Math.min(least, value - sorted[k - length]), Infinity);
  };
  const spread = Math.min((quantileOf(sorted, 0.75) - quantileOf(sorted, 0.25)) / 1.35, shortest(0.5) / 1.1,
                          sorted.length >= 100 ? shortest(0.25) / 0.4 : Infinity);
  return 0.8 * spread * sorted.length ** -0.2;
}

// A Gaussian kernel estimate on a grid of `cells`. Each value's mass stays within `bounds`, by reflection.
function smoothed(sorted, total, {start, step, cells}, bounds) {
  const cellOf = value => Math.round((value - start) / step);
  const [first, last] = bounds.map(cellOf);
  const counts = new Map();
  for (const value of sorted) counts.set(cellOf(value), (counts.get(cellOf(value)) ?? 0) + 1);
  const width = Math.min(cells / 4, Math.max(bandwidth(sorted) / step || 0, 0.5));
  const reach = Math.ceil(4 * width);
  const kernel = Array.from({length: 2 * reach + 1}, (_, k) => Math.exp(-0.5 * ((k - reach) / width) ** 2));
  const scale = 1 / kernel.reduce((sum, weight) => sum + weight) / total / step;
  const heights = new Array(cells).fill(0);
  for (const [cell, count] of counts) {
    for (const [k, weight] of kernel.entries()) {
      let target = cell + k - reach;
      while (target < first || target > last) target = target < first ? 2 * first - 1 - target : 2 * last + 1 - target;
      if (target >= 0 && target < cells) heights[target] += count * weight * scale;
    }
  }
  return heights.map((y, cell) => ({x: start + cell * step, y})).slice(Math.max(first, 0), Math.max(last + 1, 0));
}

// Separates the values that recur far too often for a continuous distribution.
function splitAtoms(sorted) {
  const counts = new Map();
  for (const value of sorted) counts.set(value, (counts.get(value) ?? 0) + 1);
  const usual = quantileOf(ascending([...counts.values()]), 0.5);
  const isAtom = value => counts.size === 1 || counts.get(value) >= Math.max(0.04 * sorted.length, 10 * Math.min(usual, 5));
  return {
    atoms: [...counts.keys()].filter(isAtom).map(x => ({x, share: counts.get(x) / sorted.length})),
    rest: sorted.filter(value => !isAtom(value)),
  };
}

// For each chain, a curve that ends where its draws do, and the points at which it stood still.
function chainDensities(chains, smallestStep) {
  const samples = chains.map(ascending);
  const filled = samples.filter(sample => sample.length > 0);
  const start = Math.min(...filled.map(sample => quantileOf(sample, 0.004)));
  const end = Math.max(...filled.map(sample => quantileOf(sample, 0.996)));
  const step = Math.max((end - start) / 200, smallestStep);
  const grid = {start, step, cells: Math.round((end - start) / step) + 1};
  return samples.map(sample => {
    const {atoms, rest} = splitAtoms(sample);
    return {atoms, curve: rest.length > 1 && step > 0 ? smoothed(rest, sample.length, grid, [rest[0], rest.at(-1)]) : []};
  });
}

// A curve for each data set, on a grid that covers the last one, and the others but for their far tails.
function dataDensities(dataSets) {
  const samples = dataSets.map(ascending);
  const all = ascending(dataSets.flat());
  const data = samples.at(-1);
  const margin = data.at(-1) - data[0] || Infinity;
  const start = Math.min(data[0], Math.max(quantileOf(all, 0.002), data[0] - margin));
  const end = Math.max(data.at(-1), Math.min(quantileOf(all, 0.998), data.at(-1) + margin));
  if (!(end > start)) return samples.map(() => []);
  const grid = {start, step: (end - start) / 300, cells: 301};
  return samples.map(sample => sample.length > 0 ? smoothed(sample, sample.length, grid, [all[0], all.at(-1)]) : []);
}

// The share of each whole number from `low` to `high`.
function shares(values, low, high) {
  const points = Array.from({length: high - low + 1}, (_, k) => ({x: low + k, y: 0}));
  for (const value of finite(values)) points[value - low].y += 1 / values.length;
  return points;
}

// For each chain, how many of its draws fall in each bin of the pooled ranks. Ties share their ranks.
function rankHistograms(chains) {
  const bins = Math.max(4, Math.min(20, Math.floor(chains[0].length / 10)));
  const pooled = chains.flatMap((values, chain) => finite(values).map(value => ({value, chain}))).sort((a, b) => a.value - b.value);
  const counts = chains.map(() => new Array(bins).fill(0));
  for (let first = 0, last = 0; first < pooled.length; first = last) {
    while (last < pooled.length && pooled[last].value === pooled[first].value) ++last;
    const [from, to] = [first, last].map(rank => bins * rank / pooled.length);
    for (let bin = Math.floor(from); bin < to; ++bin) {
      const share = (Math.min(to, bin + 1) - Math.max(from, bin)) / (to - from);
      for (let k = first; k < last; ++k) counts[pooled[k].chain][bin] += share;
    }
  }
  return counts.map(heights => [...heights, heights.at(-1)].map((y, bin) => ({x: bin / bins, y})));
}
