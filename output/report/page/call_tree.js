// One measure by chain of functions, in flat arrays. Node 0 is the root, and parents precede their
// children.
class CallTree {
  /**
   * @param {number[]} parent
   * @param {number[]} frame A function's index times two, plus one if it is inlined.
   * @param {number[]} self
   */
  constructor(parent, frame, self) {
    this.parent = parent;
    this.frame = frame;
    this.self = self;
    this.total = Float64Array.from(self);
    this.firstChild = new Uint32Array(self.length);
    this.nextSibling = new Uint32Array(self.length);
    for (let node = self.length - 1; node > 0; node--) {
      this.total[parent[node]] += this.total[node];
      this.nextSibling[node] = this.firstChild[parent[node]];
      this.firstChild[parent[node]] = node;
    }
  }

  /** @param {View} view */
  static of(view) {
    const parent = view.parentDistance.map((distance, node) => node - distance);
    return new CallTree(parent, view.frame, view.self);
  }

  /** @param {number} node */
  functionAt(node) {
    return this.frame[node] >> 1;
  }

  /** @param {number} node */
  isInlined(node) {
    return (this.frame[node] & 1) === 1;
  }

  /**
   * Those that reach `minimum`, the largest first.
   * @param {number} node
   * @param {number} minimum
   */
  children(node, minimum) {
    const children = [];
    for (let child = this.firstChild[node]; child; child = this.nextSibling[child]) {
      if (this.total[child] >= minimum) children.push(child);
    }
    return children.sort((a, b) => this.total[b] - this.total[a]);
  }

  withoutInlinedFrames() {
    const [parent, frame, self, merged] = [[0], [0], [this.self[0]], [0]];
    const children = new Map();
    for (let node = 1; node < this.self.length; node++) {
      const caller = merged[node] = merged[this.parent[node]];
      if (!this.isInlined(node)) {
        const key = caller * functions.length + this.functionAt(node);
        if (!children.has(key)) {
          children.set(key, parent.push(caller) - 1);
          frame.push(this.frame[node]);
          self.push(0);
        }
        merged[node] = children.get(key);
      }
      self[merged[node]] += this.self[node];
    }
    return new CallTree(parent, frame, self);
  }

  /**
   * The share of the stacks that have a matching function.
   * @param {boolean[]} matches By function.
   */
  matchedShare(matches) {
    const isCovered = new Uint8Array(this.self.length);
    let amount = 0;
    for (let node = 1; node < isCovered.length; node++) {
      if (!isCovered[this.parent[node]] && !matches[this.functionAt(node)]) continue;
      isCovered[node] = 1;
      amount += this.self[node];
    }
    return amount / this.total[0];
  }
}
