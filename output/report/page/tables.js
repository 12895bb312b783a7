// The sections below the flame graph, which no control changes.

const SHOWN_CALLERS = 5;

/**
 * @param {string} id
 * @param {string} title
 * @param {string} explanation
 * @param {Content} content
 */
function addSection(id, title, explanation, content) {
  byId('links').append(element('a', {href: `#${id}`}, title));
  byId('tables').append(element(
      'section', {id}, element('h2', {}, title),
      explanation && element('p', {className: 'muted'}, explanation),
      content && element('div', {className: 'pane'}, content)));
}

/** @param {IndirectCall} call */
function indirectCallRow({site, holder, share, targets, targetCount}) {
  /** @type {Content[]} */
  const lines = targets.map((target) => {
    const name = target.function === null ? muted('another binary') : functionName(target.function);
    return element(
        'div', {className: 'target'}, bar(percent(target.share), target.share, 'span'), name);
  });
  if (targetCount > targets.length) lines.push(muted(`and ${targetCount - targets.length} more`));
  const inlined = holder === site.function ? [] : [muted(', inlined in '), functionName(holder)];
  return row(
      bar(percent(share), share), cell('', ...placeName(site), ...inlined), cell('', ...lines));
}

/** @param {HeapSite[]} sites */
function heapTable(sites) {
  const rows = sites.map((site) => {
    const callers = site.callers.map((place) => element('div', {}, ...placeName(place)));
    const rest = callers.splice(SHOWN_CALLERS);
    const more = rest.length ?
        element('details', {}, element('summary', {className: 'muted'}, 'more'), ...rest) :
        '';
    return row(
        cell('number', bytes(site.allocated)), cell('number', bytes(site.live)),
        cell('number', count(site.objects)),
        cell('number', site.lifetime === null ? 'unknown' : duration(site.lifetime * 1e9)),
        cell('', ...callers, more), cell('', site.verdict));
  });
  return table(['>Allocated', '>In use', '>Objects', '>Mean lifetime', 'Context', 'Verdict'], rows);
}

/**
 * @param {NamedShare[]} shares
 * @param {string[]} headings
 */
function shareTable(shares, headings) {
  const rows = shares.map(({name, detail, time}) => {
    const share = time / data.views.cpu.total;
    return row(bar(percent(share), share), cell('narrow', name), cell('muted', detail));
  });
  return table(['>Time', ...headings], rows);
}

function addTables() {
  if (data.indirectCalls.length) {
    addSection(
        'indirect', 'Indirect calls',
        'Clang can turn a call with one or two common targets into direct calls, and inline them.',
        table(['>Calls', 'Call site', 'Targets'], data.indirectCalls.map(indirectCallRow)));
  }
  if (data.heapSites.length) {
    const isAnyCold = data.coldSites.length > 0;
    addSection(
        'cold', 'Cold allocations',
        isAnyCold ? 'Long-lived and rarely touched.' : 'None. The verdicts below say why.',
        isAnyCold ? heapTable(data.coldSites) : '');
    addSection('heap', 'Heap contexts', '', heapTable(data.heapSites));
  }
  if (data.binaries.length) {
    addSection('binaries', 'Binaries', '', shareTable(data.binaries, ['Binary', '']));
  }
  if (data.processes.length > 1) {
    addSection('processes', 'Processes', '', shareTable(data.processes, ['Process', 'Unit']));
  }
  const facts = data.facts.map(
      ({subject, text, isWarning}) =>
          row(cell('narrow', subject), cell(isWarning ? 'warning' : '', text)));
  addSection('quality', 'Quality', '', element('table', {}, element('tbody', {}, ...facts)));
}
