// D3 lays out the frames. It gets only those that are wide enough to see at the current zoom, so
// the size of the tree costs little.

const ROW_PIXELS = 18;
const MIN_FRAME_PIXELS = 2;
const MIN_LABEL_PIXELS = 24;
const LETTER_PIXELS = 6.5;
const TRUNK_ROWS_IN_VIEW = 4;
const HUE_AND_SATURATION = {
  binary: [28, 92],
  inlined: [48, 88],
  kernel: [205, 70],
  unknown: [0, 0],
  label: [150, 25],
};
const MATCH_COLOUR = 'hsl(300 85% 74%)';

/**
 * The shade depends on the name, so that neighbours differ.
 * @param {FrameKind | 'inlined'} kind
 */
function colourOf(kind, name = '') {
  const [hue, saturation] = HUE_AND_SATURATION[kind];
  let hash = 0;
  for (const letter of name.slice(-24)) hash = (hash * 31 + letter.charCodeAt(0)) % 1009;
  return `hsl(${hue + (hash % 9) - 4} ${saturation}% ${72 + (hash % 11)}%)`;
}

/**
 * A name that does not fit loses its outer scopes first, since its end says the most.
 * @param {string} name
 * @param {number} pixels
 */
function labelFor(name, pixels) {
  if (pixels < MIN_LABEL_PIXELS) return '';
  const outerScope = /^[\w<…>]+::/;
  if (name.length * LETTER_PIXELS > pixels) name = name.replace(/(?<=\w|=)\(.*/, '');
  while (name.length * LETTER_PIXELS > pixels && outerScope.test(name)) {
    name = name.replace(outerScope, '');
  }
  return name;
}

class FlameGraph {
  tree = new CallTree([0], [0], [0]);
  format = count;
  focus = 0;
  /** @type {boolean[]} */
  matches = [];

  /**
   * @param {HTMLElement} container
   * @param {(id: FunctionId | null) => void} onZoom
   * @param {(description: string) => void} onHover
   */
  constructor(container, onZoom, onHover) {
    this.container = container;
    this.onZoom = onZoom;
    this.onHover = onHover;
  }

  /**
   * @param {CallTree} tree
   * @param {Format} format
   */
  show(tree, format) {
    this.tree = tree;
    this.format = format;
    this.zoomTo(0);
  }

  /** @param {number} node */
  zoomTo(node) {
    this.focus = node;
    this.draw();
    this.scrollPastTrunk();
    this.onZoom(node ? this.tree.functionAt(node) : null);
  }

  // The outer frames that nearly all stacks share would fill the view.
  scrollPastTrunk() {
    const {container, tree, focus} = this;
    let rows = 0;
    for (let node = focus; node; node = tree.parent[node]) rows++;
    if (focus === 0) {
      for (let node = 0; (node = tree.children(node, 0.95 * tree.total[0])[0]);) rows++;
    }
    container.scrollTop = (rows - TRUNK_ROWS_IN_VIEW) * ROW_PIXELS;
  }

  /** @param {boolean[]} matches By function. */
  highlight(matches) {
    this.matches = matches;
    this.draw();
  }

  /** @param {number} node */
  describe(node) {
    const {tree} = this;
    const amount = `${percent(tree.total[node] / tree.total[0])}, ${this.format(tree.total[node])}`;
    if (node === 0) return amount;
    const {signature, module} = functions[tree.functionAt(node)];
    const self = `${amount} (${percent(tree.self[node] / tree.total[0])} self)`;
    const parts = [self, signature, module.name, tree.isInlined(node) && 'inlined'];
    return parts.filter(Boolean).join(' · ');
  }

  /**
   * @param {number} node
   * @param {number} depth
   * @param {number} left As a share of the graph's width.
   * @param {number} width Likewise.
   * @param {number} pixels The graph's width.
   */
  frame(node, depth, left, width, pixels) {
    const id = this.tree.functionAt(node);
    const name = node ? functions[id].name : 'all';
    const kind = !node            ? 'unknown' :
        this.tree.isInlined(node) ? 'inlined' :
                                    functions[id].module.kind;
    const isMatch = node > 0 && this.matches[id] === true;
    const frame = element(
        'div', {className: 'frame', onclick: () => this.zoomTo(node)},
        labelFor(name, width * pixels));
    frame.onmouseenter = () => this.onHover(frame.title = this.describe(node));
    frame.classList.toggle('match', isMatch);
    frame.classList.toggle('caller', node < this.focus);
    Object.assign(frame.style, {
      top: `${depth * ROW_PIXELS}px`,
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      background: isMatch ? MATCH_COLOUR : colourOf(kind, name),
    });
    return frame;
  }

  draw() {
    const {container, tree, focus} = this;
    const pixels = container.clientWidth;
    const minimum = tree.total[focus] * MIN_FRAME_PIXELS / pixels;
    const root = d3.hierarchy(focus, (node) => tree.children(node, minimum));
    const cells = root.descendants();
    for (const each of cells) each.value = tree.total[each.data];
    d3.partition()(root);

    /** @type {number[]} */
    const callers = [];
    for (let node = focus; node;) callers.unshift(node = tree.parent[node]);
    const frames = document.createDocumentFragment();
    callers.forEach((node, depth) => frames.append(this.frame(node, depth, 0, 1, pixels)));
    for (const {data: node, depth, x0, x1} of cells) {
      frames.append(this.frame(node, callers.length + depth, x0, x1 - x0, pixels));
    }
    container.replaceChildren(frames);
  }
}
