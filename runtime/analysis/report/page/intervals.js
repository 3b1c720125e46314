// Posterior intervals of one variable's elements, or of scalars.

const MOST_LABELLED = 40;

function intervalFamilies() {
  const families = new Map();
  const scalars = [];
  for (const variable of summary.filter(({name, values}) => isModelVariable(name) && !values)) {
    const [family, indexes] = variable.name.split('[');
    if (indexes && !families.has(family)) families.set(family, []);
    (indexes ? families.get(family) : scalars).push(variable);
  }
  const groups = [];
  for (let first = 0; first < scalars.length; first += MOST_LABELLED) {
    const members = scalars.slice(first, first + MOST_LABELLED);
    groups.push([scalars.length > MOST_LABELLED ? `scalars from ${members[0].name}` : 'all scalars', members]);
  }
  return [...groups, ...families];
}

// Whether some interval would shrink to a dot on a scale for all.
function differInScale(members) {
  const widths = finite(members.map(({q2, q97}) => q97 - q2)).filter(width => width > 0);
  const ends = finite(members.flatMap(({q2, q97}) => [q2, q97]));
  return Math.max(...ends) - Math.min(...ends) > 25 * Math.min(...widths);
}

// A row's own scale runs from 0 to 1. It takes in zero if that is near.
function ownScale({q2, q97}) {
  const width = q97 - q2;
  const hasZero = width > 0 && q2 <= 2 * width && q97 >= -2 * width;
  const [low, high] = hasZero ? [Math.min(q2, 0), Math.max(q97, 0)] : [q2, q97];
  return {hasZero, place: value => width > 0 ? (value - low) / (high - low) : 0.5};
}

function labelledIntervals(members, ownScales) {
  const at = (member, value) => ownScales ? ownScale(member).place(value) : value;
  const spans = (low, high) => members.map(member => ({y: member.label, x: at(member, member[low]), x2: at(member, member[high])}));
  const numbers = (key, style) => layer('text', members.filter(member => key === 'q50' || member.q97 > member.q2).map(
    member => ({y: member.label, x: at(member, member[key]), text: located(member[key], member.sd)})), {fontSize: 11, fill: DARK, ...style});
  const zeros = members.filter(member => ownScale(member).hasZero).map(member => ({y: member.label, x: at(member, 0)}));
  return {
    x: ownScales ? {hidden: true, domain: [-0.14, 1.14]} : {}, y: {names: members.map(({label}) => label)},
    height: (ownScales ? 36 : 20) * members.length + 20,
    caption: ownScales ? 'Each row has its own scale. A red tick marks zero, where that is near.' : '',
    layers: [rules(spans('q2', 'q97'), LIGHT, 2), rules(spans('q25', 'q75'), BLUE, 4.5),
             ...ownScales ? [dots(zeros, RED, {shape: 'stroke', angle: 90, stroke: RED, strokeWidth: 1.5, size: 150}),
                             numbers('q2', {align: 'right', baseline: 'middle', dx: -6}),
                             numbers('q97', {align: 'left', baseline: 'middle', dx: 6}),
                             numbers('q50', {align: 'center', dy: -8, fontWeight: 'bold'})] : [],
             dots(members.map(member => ({y: member.label, x: at(member, member.q50), label: member.name})), DARK, {size: 55})],
  };
}

// Many intervals stand side by side, as a caterpillar.
function caterpillar(name, members, sorted) {
  const stride = Math.ceil(members.length / 3000);
  const shown = members.map((member, index) => [member, index + 1]).filter((_, index) => index % stride === 0 || index === members.length - 1);
  const spans = (low, high) => shown.map(([member, x]) => ({x, y: member[low], y2: member[high]}));
  const thickness = Math.min(3, Math.max(0.3, 400 / shown.length));
  return {
    x: {title: sorted ? 'rank of the median' : 'element', integers: true}, y: {title: name}, height: 300,
    caption: stride > 1 ? `One in ${stride} of the ${counted(members.length)} elements.` : '',
    layers: [rules(spans('q2', 'q97'), LIGHT, thickness), rules(spans('q25', 'q75'), BLUE, 1.5 * thickness),
             dots(shown.map(([member, x]) => ({x, y: member.q50, label: member.name})), DARK, {size: Math.max(2, 8 * thickness)})],
  };
}

function showIntervals() {
  const families = intervalFamilies();
  const [select, sorted, ownScales] = ['family', 'by-median', 'own-scales'].map(byId);
  if (families.length === 0) return select.closest('section').remove();
  function update() {
    const [name, members] = families[select.selectedIndex];
    const ordered = sorted.checked ? [...members].sort((a, b) => a.q50 - b.q50) : members;
    const chart = ownScales.disabled ? caterpillar(name, ordered, sorted.checked) : labelledIntervals(ordered, ownScales.checked);
    return draw(byId('intervals'), {...chart, name: `intervals of ${name}`, onPick: goToChains});
  }
  function choose() {
    const [, members] = families[select.selectedIndex];
    ownScales.disabled = members.length > MOST_LABELLED;
    ownScales.checked = !ownScales.disabled && differInScale(members);
    return update();
  }
  for (const [textContent] of families) add(select, 'option', {textContent});
  select.selectedIndex = Math.max(0, families.findIndex(([, members]) => members.length > 1));
  select.onchange = () => enqueue(choose);
  sorted.onchange = ownScales.onchange = () => enqueue(update);
  return choose();
}
