// Puts the page together, and connects its controls.

/** @type {Record<string, {title: string, format: Format}>} */
const VIEWS = {
  cpu: {title: 'CPU time', format: duration},
  alloc_space: {title: 'Allocated', format: bytes},
  inuse_space: {title: 'In use', format: bytes},
};
const viewNames = Object.keys(VIEWS).filter((name) => name in data.views);

let viewName = viewNames[0];
/** @type {FunctionId | null} */
let selectedFunction = null;

const graph = new FlameGraph(byId('flame'), (id) => {
  control('reset').disabled = id === null;
  if (id !== null) select(id);
}, (description) => byId('details').textContent = description);

/** @param {FunctionId} id */
function select(id) {
  selectedFunction = id;
  for (const tr of byId('functions').querySelectorAll('tr')) {
    tr.classList.toggle('selected', tr.dataset.function === String(id));
  }
  showListing(id);
}

/**
 * Names such as operator[] are full of regex syntax, so a regex has to be asked for.
 * @param {string} query
 * @return {(text: string) => boolean}
 */
function matcherFor(query) {
  const pattern = /^\/(.+)\/$/.exec(query)?.[1];
  if (!pattern) return (text) => text.toLowerCase().includes(query.toLowerCase());
  const regex = new RegExp(pattern);
  return (text) => regex.test(text);
}

function search() {
  const query = control('search').value;
  /** @type {boolean[]} */
  let matches = [];
  let status = '';
  try {
    if (query) {
      const isMatch = matcherFor(query);
      matches = functions.map(({name, signature}) => isMatch(name) || isMatch(signature));
      status = `${percent(graph.tree.matchedShare(matches))} matched`;
    }
  } catch (error) {
    status = String(error);
  }
  byId('matches').textContent = status;
  graph.highlight(matches);
}

/** @param {View} view */
function showFunctions(view) {
  const ranking = control('inlined').checked ? view.functionsWithInlined : view.functions;
  const rows = ranking.map(({function: id, self, total}) => {
    const tr =
        row(bar(percent(self / view.total), self / ranking[0].self),
            cell('number', percent(total / view.total)),
            cell('clipped', functionName(id), muted(` ${functions[id].module.name}`)));
    tr.dataset.function = String(id);
    tr.tabIndex = 0;
    tr.onclick = () => select(id);
    tr.onkeydown = (event) => {
      if (event.key === 'Enter') select(id);
    };
    return tr;
  });
  byId('functions').replaceChildren(table(['>Self', '>Total', 'Function'], rows));
  const first = ranking.find((each) => data.listings[each.function]) ?? ranking[0];
  if (first) select(selectedFunction ?? first.function);
}

function showView() {
  const view = data.views[viewName];
  for (const button of byId('views').querySelectorAll('button')) {
    button.ariaPressed = String(button.name === viewName);
  }
  const tree = CallTree.of(view);
  graph.show(
      control('inlined').checked ? tree : tree.withoutInlinedFrames(), VIEWS[viewName].format);
  if (control('search').value) search();
  showFunctions(view);
}

function addHeader() {
  const {processes} = data;
  const title =
      processes[0]?.name.concat(processes.length > 1 ? ` and ${processes.length - 1} more` : '');
  if (title) {
    byId('title').textContent = title;
    document.title = `${title} · forerun`;
  }
  if (data.views.cpu) byId('summary').append(`${duration(data.views.cpu.total)} of CPU time`);
  const warnings = data.facts.filter((fact) => fact.isWarning).length;
  if (warnings) {
    const text = `${warnings} warning${warnings > 1 ? 's' : ''}`;
    byId('summary').append(' · ', element('a', {href: '#quality', className: 'warning'}, text));
  }
  for (const kind of /** @type {const} */ (['binary', 'inlined', 'kernel'])) {
    const key = element('span', {}, kind === 'binary' ? 'function' : kind);
    key.style.background = colourOf(kind);
    byId('legend').append(key);
  }
  for (const name of viewNames) {
    const onclick = () => {
      viewName = name;
      showView();
    };
    byId('views').append(element('button', {name, onclick}, VIEWS[name].title));
  }
}

addHeader();
addTables();
if (viewName) {
  byId('search').oninput = search;
  byId('inlined').onchange = showView;
  byId('reset').onclick = () => graph.zoomTo(0);
  addEventListener('keydown', (event) => event.key === 'Escape' && graph.zoomTo(0));
  addEventListener('resize', () => graph.draw());
  showView();
}
