// Tables that can be searched, sorted and saved.

// A spreadsheet would take text that starts with one of these signs for a formula.
const csvCell = value => typeof value === 'string' ? `"${value.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"` : String(value);

// Each row has a name. A column has a key and a title, and perhaps text(row), isProblem(row) and highestFirst.
function addTable(parent, {name, noun, rows, columns, onPick, canPick = () => true}) {
  let ordered = rows;
  const pager = addPager(parent, {noun, size: 15, items: () => ordered, show});
  const table = add(add(parent, 'div', {className: 'scroll'}), 'table');
  const headings = add(add(table, 'thead'), 'tr');
  const body = add(table, 'tbody');

  function show(shown) {
    body.replaceChildren();
    for (const row of shown) {
      const line = add(body, 'tr');
      if (onPick && canPick(row.name)) {
        addLink(add(line, 'td'), row.name, null);
        line.onclick = () => onPick(row.name);
      } else {
        add(line, 'td', {textContent: row.name});
      }
      for (const {key, text, isProblem} of columns.slice(1)) {
        const textContent = Number.isNaN(row[key]) ? '\u2013' : text?.(row) ?? row[key];
        add(line, 'td', {textContent, className: isProblem?.(row) ? 'problem' : ''});
      }
    }
  }

  for (const {key, title, highestFirst} of columns) {
    const heading = add(headings, 'th');
    add(heading, 'button', {textContent: title, name: key}).onclick = () => {
      const rising = heading.ariaSort ? heading.ariaSort === 'descending' : !highestFirst;
      for (const other of headings.children) other.ariaSort = null;
      const order = (a, b) => (a > b) - (a < b);
      const compare = (a, b) => Number.isNaN(a[key]) - Number.isNaN(b[key]) || (rising ? 1 : -1) * order(a[key], b[key]);
      ordered = key === 'name' ? rows : [...rows].sort(compare);
      if (key !== 'name') heading.ariaSort = rising ? 'ascending' : 'descending';
      pager.restart();
    };
  }
  add(pager.controls, 'button', {textContent: 'Save as CSV', name: 'csv', title: 'Every row that matches the search'}).onclick = () => {
    const lines = [columns.map(({title}) => title), ...pager.matching().map(row => columns.map(({key}) => row[key]))];
    save(name, 'csv', lines.map(cells => cells.map(csvCell).join(',') + '\n').join(''));
  };
}

function showSummary() {
  const special = {
    mcse: {text: ({mcse}) => mcse >= 100 ? located(mcse, mcse) : mcse.toPrecision(2)},
    sd: {text: ({sd}) => located(sd, sd)},
    essBulk: {text: ({essBulk}) => essBulk.toFixed(0), isProblem: ({essBulk}) => essBulk < page.minEss},
    essTail: {text: ({essTail}) => essTail.toFixed(0), isProblem: ({essTail}) => essTail < page.minEss},
    rhat: {text: ({rhat}) => rhat.toFixed(3), isProblem: ({rhat}) => rhat > page.maxRhat, highestFirst: true},
  };
  const columns = Object.entries(STATISTICS).map(([key, title]) => ({key, title, text: row => located(row[key], row.sd), ...special[key]}));
  // The values of an int parameter are categories, which have no quantiles.
  const rows = summary.map(row => row.values ? {...row, q2: NaN, q25: NaN, q50: NaN, q75: NaN, q97: NaN} : row);
  if (rows.some(({values}) => values)) columns.push({key: 'values', title: 'most probable values'});
  if (rows.some(({name, label}) => label !== name)) columns.unshift({key: 'label', title: 'label'});
  addTable(byId('summary'), {
    name: 'summary', noun: 'variables', rows, columns: [{key: 'name', title: 'variable'}, ...columns], onPick: goToChains,
  });
}
