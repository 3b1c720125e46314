// The fit's variables: their summaries, their draws, and a control to choose one.

const STATISTICS = {
  mean: 'mean', mcse: 'MCSE', sd: 'sd', q2: '2.5%', q25: '25%', q50: '50%', q75: '75%', q97: '97.5%',
  essBulk: 'bulk ESS', essTail: 'tail ESS', rhat: 'R-hat',
};
const summary = page.summary.rows.map((row, index) => {
  const variable = {name: page.summary.names[index], label: page.summary.names[index], values: ''};
  Object.keys(STATISTICS).forEach((key, column) => { variable[key] = row[column] ?? NaN; });
  return variable;
});
for (const [index, label, values] of page.summary.remarks) Object.assign(summary[index], {label, values});
const chainNumbers = page.sampler.numbers;
const isModelVariable = name => !name.endsWith('__');

// By name, those that keep the most draws first.
const stored = new Map(page.draws.tiers.flatMap(tier => tier.variables.map(entry => [entry[0], {tier, entry}])));
const knownNames = new Set([...stored.keys(), ...page.summary.names]);

// Undoes Coding in draws.cpp. Null if the page has no draws of the variable.
function drawsOf(name) {
  const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
  if (!stored.has(name)) return null;
  const {tier: {stride, divergentStride, width}, entry: [, low, high, centre, scale, isWhole, codes]} = stored.get(name);
  const last = 64 ** width - 2;
  const [start, end] = [low, high].map(value => Math.asinh((value - centre) / scale));
  const values = codes.match(new RegExp(`.{${width}}`, 'g')).map(digits => {
    const code = [...digits].reduce((total, digit) => 64 * total + DIGITS.indexOf(digit), 0);
    if (code > last || code === 0) return code === 0 ? low : NaN;
    const value = Math.min(high, Math.max(low, centre + scale * Math.sinh(start + (end - start) * code / last)));
    return isWhole ? Math.round(value) : value;
  });
  const rows = Math.ceil(page.draws.rows / stride);
  return {
    name, low, high, isWhole: Boolean(isWhole), stride, divergentStride,
    chains: chainNumbers.map((_, chain) => values.slice(chain * rows, (chain + 1) * rows)),
    divergent: values.slice(chainNumbers.length * rows),
  };
}

// With enough digits to show a spread of `sd`.
function located(value, sd) {
  const digits = Math.min(10, Math.max(3, Math.ceil(Math.log10(Math.abs(value) / sd) || 0) + 2));
  if (sd === 0) return String(value);
  return Math.abs(value) >= 10 ** digits && Math.abs(value) < 1e9 ? value.toFixed(0) : value.toPrecision(digits);
}

// A box that suggests names as one types, and a tick for a log scale, which only positive variables can have.
function addVariableChoice(parent, id, first, onchange) {
  const MOST_SUGGESTED = 60;
  const input = add(parent, 'input', {id, ariaLabel: 'Variable', autocomplete: 'off', spellcheck: false});
  const suggestions = add(parent, 'datalist', {id: id + '-names'});
  input.setAttribute('list', suggestions.id);
  const tick = Object.assign(addTick(parent, 'log', () => enqueue(onchange)), {id: id + '-log'});
  const choice = {
    get log() { return tick.checked; },
    set(name) {
      input.value = input.placeholder = choice.name = name;
      choice.draws = drawsOf(name);
      tick.disabled = !(choice.draws?.low > 0);
      tick.checked &&= !tick.disabled;
      tick.parentElement.title = tick.disabled ? 'Only a variable whose draws are all positive has a log scale.' : '';
    },
  };
  function suggest() {
    const typed = knownNames.has(input.value) ? input.value : input.value.replaceAll(' ', '');
    suggestions.replaceChildren();
    for (const value of knownNames) {
      if (value.toLowerCase().includes(typed.toLowerCase())) add(suggestions, 'option', {value});
      if (suggestions.childElementCount === MOST_SUGGESTED) break;
    }
    return typed;
  }
  // An empty box suggests every name, and shows the chosen one in grey.
  input.onfocus = () => { input.value = ''; suggest(); };
  input.onblur = () => { input.value = choice.name; };
  input.oninput = () => {
    const typed = suggest();
    if (!knownNames.has(typed)) return;
    choice.set(typed);
    enqueue(onchange);
  };
  choice.set(first);
  return choice;
}

const noDraws = name => `This page has no room for the draws of ${name}. Make the report with --vars '${name}'.`;
