// The page's frame. Whatever came from the user's files is set as text.

const byId = id => document.getElementById(id);
const page = JSON.parse(byId('data').textContent);
const counted = number => number.toLocaleString('en');

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const addLink = (parent, textContent, onclick) => add(parent, 'button', {className: 'link', textContent, onclick});

function addTick(parent, text, onchange) {
  const label = add(parent, 'label');
  const tick = add(label, 'input', {type: 'checkbox', onchange});
  label.append(' ' + text);
  return tick;
}

// Jobs run one after another, so that a late drawing never covers a newer one. The body says when all are done.
let lastJob = Promise.resolve();
function enqueue(job) {
  if (document.body.dataset.state !== 'failed') document.body.dataset.state = 'drawing';
  const queued = lastJob = lastJob.then(job).catch(error => {
    document.body.dataset.state = 'failed';
    add(byId('findings'), 'li', {className: 'problem', textContent: `A part of this page could not be drawn: ${error.message}`});
  }).then(() => {
    if (queued === lastJob && document.body.dataset.state === 'drawing') document.body.dataset.state = 'drawn';
  });
}

// The browser paints each part as it is ready.
function fillPage(steps) {
  for (const step of steps) {
    enqueue(step);
    enqueue(() => new Promise(resolve => setTimeout(resolve)));
  }
}

function save(name, extension, content) {
  const href = URL.createObjectURL(content instanceof Blob ? content : new Blob([content]));
  const stem = `${page.title}-${name}`.replace(/[^\p{L}\p{N}_]+/gu, '-').replace(/^-|-$/g, '').slice(0, 120);
  Object.assign(document.createElement('a'), {href, download: `${stem}.${extension}`}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// Returns each finding with its element.
function showVerdict({size, verdict, isProblem}) {
  document.title = byId('title').textContent = page.title;
  byId('size').textContent = size;
  Object.assign(byId('verdict'), {textContent: verdict, className: isProblem ? 'problem' : ''});
  return [...page.findings].sort((a, b) => b.isProblem - a.isProblem).map(finding => {
    const item = add(byId('findings'), 'li', {className: finding.isProblem ? 'problem' : '', textContent: finding.observation});
    if (finding.advice) add(item, 'p', {textContent: finding.advice});
    return [finding, item];
  });
}

// A search by name, and buttons that turn pages of `size` items. A short list needs neither.
function addPager(parent, {noun, size, items, show}) {
  const controls = add(parent, 'div', {className: 'controls'});
  const search = add(controls, 'input', {type: 'search', placeholder: `Search ${noun}`, ariaLabel: `Search ${noun}`});
  const [previous, next] = ['Previous', 'Next'].map(textContent => add(controls, 'button', {textContent, name: textContent}));
  const shown = add(controls, 'span', {className: 'hint'});
  for (const control of [search, previous, next, shown]) control.hidden = items().length <= size;
  const plain = text => text.replaceAll(' ', '').toLowerCase();
  function matching() {
    const wanted = plain(search.value);
    const found = items().filter(({name}) => plain(name).includes(wanted));
    // "mu" comes before "mu[1]", and that before "gamma_mu".
    const closeness = ({name}) => plain(name) === wanted ? 0 : plain(name).startsWith(wanted + '[') ? 1 : 2;
    return wanted ? [0, 1, 2].flatMap(level => found.filter(item => closeness(item) === level)) : found;
  }
  function moveTo(first) {
    const found = matching();
    const part = found.slice(first, first + size);
    shown.textContent = part.length > 0 ? `${counted(first + 1)} to ${counted(first + part.length)} of ${counted(found.length)}` : 'Nothing matches.';
    Object.assign(previous, {disabled: first === 0, onclick: () => moveTo(first - size)});
    Object.assign(next, {disabled: first + size >= found.length, onclick: () => moveTo(first + size)});
    enqueue(() => show(part));
  }
  search.oninput = () => moveTo(0);
  moveTo(0);
  return {controls, matching, restart: search.oninput};
}
