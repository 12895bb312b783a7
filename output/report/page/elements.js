// The report's data, and the small pieces that every part of the page is made of. Names are only
// ever added as text nodes, never as markup.

/** @typedef {Node | string} Content */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const control = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {ReportData} */
const data = JSON.parse(byId('data').textContent ?? '');
const functions = data.functions.map(
    ([name, signature, module]) => ({name, signature, module: data.modules[module]}));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Content[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @param {string} text */
const muted = (text) => element('span', {className: 'muted'}, text);
/** @type {(className: string, ...children: Content[]) => HTMLElement} */
const cell = (className, ...children) => element('td', {className}, ...children);
/** @param {HTMLElement[]} cells */
const row = (...cells) => element('tr', {}, ...cells);

/**
 * @param {string[]} headings One that starts with ">" is for a column of numbers.
 * @param {HTMLElement[]} rows
 */
function table(headings, rows) {
  const heads = headings.map(
      (text) =>
          element('th', {className: text.startsWith('>') ? 'number' : ''}, text.replace('>', '')));
  return element('table', {}, element('thead', {}, row(...heads)), element('tbody', {}, ...rows));
}

/**
 * A number in front of a bar that fills `share` of its width.
 * @param {string} text
 * @param {number} share
 * @param {'td' | 'span'} tag
 */
function bar(text, share, tag = 'td') {
  const node = element(tag, {className: 'number bar'}, text);
  node.style.setProperty('--fill', `${100 * share}%`);
  return node;
}

/** @typedef {(amount: number) => string} Format */

/** @type {(units: Record<string, number>) => Format} */
const scaledBy = (units) => (amount) => {
  const all = Object.entries(units);
  const [unit, size] = all.filter(([, size]) => amount >= size).at(-1) ?? all[0];
  return `${Number((amount / size).toPrecision(3))} ${unit}`;
};
const duration = scaledBy({ns: 1, µs: 1e3, ms: 1e6, s: 1e9, min: 60e9, h: 3600e9});
const bytes = scaledBy({B: 1, kB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12});
/** @type {Format} */
const percent = (share) => `${(100 * share).toFixed(1)}%`;
/** @type {Format} */
const count = new Intl.NumberFormat('en-US', {maximumFractionDigits: 0}).format;

/** @param {FunctionId} id */
const functionName = (id) => element('span', {title: functions[id].signature}, functions[id].name);
/** @param {Place} place */
const placeName = (place) => [functionName(place.function), muted(place.line && ` ${place.line}`)];
