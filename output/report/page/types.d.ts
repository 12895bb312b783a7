// What report_page.cpp writes. Times are in nanoseconds and shares between 0 and 1.

type FunctionId = number;
type FrameKind = 'binary'|'kernel'|'unknown'|'label';

interface Place {
  function: FunctionId;
  line: string;
}

interface FunctionShare {
  function: FunctionId;
  self: number;
  total: number;
}

interface View {
  total: number;
  parentDistance: number[];
  frame: number[];
  self: number[];
  functions: FunctionShare[];
  functionsWithInlined: FunctionShare[];
}

type Branch = [takenLine: number, untakenLine: number, taken: number, executed: number];

interface LineCounts {
  instructions: number;
  lines: Record<number, {count: number, branches: Branch[]}|undefined>;
}

interface Listing {
  file: string;
  note: string;
  lines: [number: number, text: string, time: number][];
  all: LineCounts;
  contexts: (LineCounts&{callers: Place[]})[];
}

interface IndirectCall {
  site: Place;
  holder: FunctionId;
  share: number;
  targets: {function: FunctionId|null, share: number}[];
  targetCount: number;
}

interface HeapSite {
  callers: Place[];
  allocated: number;
  objects: number;
  live: number;
  lifetime: number|null;
  verdict: string;
}

interface NamedShare {
  name: string;
  detail: string;
  time: number;
}

interface ReportData {
  modules: {name: string, kind: FrameKind}[];
  functions: [name: string, signature: string, module: number][];
  views: Record<string, View>;
  listings: Record<FunctionId, Listing|undefined>;
  indirectCalls: IndirectCall[];
  heapSites: HeapSite[];
  coldSites: HeapSite[];
  binaries: NamedShare[];
  processes: NamedShare[];
  facts: {subject: string, text: string, isWarning: boolean}[];
}

// The part of d3-hierarchy that the page uses.
declare namespace d3 {
  interface Cell {
    data: number;
    value: number;
    depth: number;
    x0: number;
    x1: number;
    descendants(): Cell[];
  }
  function hierarchy(root: number, children: (node: number) => number[]): Cell;
  function partition(): (root: Cell) => Cell;
}
