// The data that payload.c writes, and the forms that the page makes of it.

/** An index into `texts`, or -1. */
type TextId = number;

interface Estimate { fraction: number; low: number; high: number; samples: number }

interface Place {
    call: string | null; function: string | null; file: string | null; line: number;
    caller: string | null; program: string | null;
    /** The line's own share, if the one beside the place is its whole function's; or 0. */
    lineShare: number;
}

/** What a click on a name asks to see. */
interface Site { name: string; file: string; line: number }

/** One of these is set. */
interface PageRequest { site?: Site; view?: string; lines?: boolean; search?: boolean }

/** Has one member, or none if the value is unknown. */
interface Cell {
    text?: string; flag?: boolean; count?: number; number?: number | null; duration?: number | null;
    estimate?: Estimate; category?: string; place?: Place; stack?: number; counts?: number[]; bytes?: number;
    /** Beside a category: what people get in place of its own. */
    label?: string | null;
}

interface Row { heading: string | null; cells: Cell[]; tables: ViewTable[] }

interface ViewTable {
    key: string | null; title: string | null; rows: Row[]; notes: string[];
    columns: { key: string | null; title: string | null; brief: boolean }[];
    /** Its rows carry on its parent's table, as a tree. */
    branch: boolean;
    /** The number of rows before they were cut. */
    total: number;
}

/** 0 if unknown; or its type as a TextId, and then its values. See tables.c. */
type PackedCell = 0 | number[];
/** Its heading, the tables beneath it, and its cells. */
interface PackedRow extends Array<any> { 0: TextId; 1: PackedTable[] }
/** Key, title, layout, branch, total, notes, rows. */
type PackedTable = [TextId, TextId, number, number, number, TextId[], PackedRow[]];

interface Category {
    name: string; label: string;
    /** It is a share of all thread time, not of active time. */
    ofAll: boolean;
}

/** What stackshot says of the whole run, or of one range. */
interface ReportOf<Share, Table> {
    filters: string | null; shots: number; showIdle: boolean;
    /** It has lock counts. */
    counted: boolean;
    /** The filters' share of the run. It has no interval if they are `timed`. */
    passed: Share; timed: boolean;
    verdict: { text: string; next: string; alarm: boolean }[];
    findings: { text: string; category: number; alarm: boolean }[];
    warnings: string[];
    views: { name: string; applies: boolean; tables: Table[] }[];
}
type PackedReport = ReportOf<PackedCell, PackedTable>;
type Report = ReportOf<Estimate, ViewTable>;

interface Payload {
    version: string; confidence: number; dumped: boolean;
    categories: Category[];
    whole: PackedReport;
    /** The first shot after each, and its time as --from takes it; the two ends have none. */
    cuts: { shot: number; time: string | null }[];
    /** Two cuts for each range that has a report. */
    ranges: [number, number][];
    readRange(index: number): PackedReport;
    /** The tables of stack_changes.h, and those of the diff view that they must agree with. */
    comparison: PackedTable[];
    /** Only under --source. Without `lines`, the remark says why. */
    sources?: { file: string; remark: string | null; lines?: [number, string][] }[];
    processes: { name: string; host: string | null; pid: number; rank: number }[];
    threads: { process: number; tid: number; name: string }[];
    /** Stack, category, kind, samples, seconds, and a label in place of the category's. */
    activities: number[][];
    /** One shot in this many is kept. */
    stride: number;
    /** Since 1970: where the page's clock begins, where that of --from does, and where the trend does. */
    originUs: number; startUs: number; firstSampleUs: number;
    /** In order of time. */
    shots: Record<'stepUs' | 'weightNs' | 'run' | 'count', Float64Array>;
    /**
     * Shot after shot. `threadStep` wraps around the list of threads. `state` is twice the holder's
     * status, plus 1 if it waited for a CPU.
     */
    samples: Record<'threadStep' | 'activity' | 'cpu' | 'holder' | 'state', Float64Array>;
    /** Why it is cut, as a TextId, and then its frames from the root. */
    stacks: number[][];
    /** Function, file, line, module, 1 if inlined, and a script's language. */
    frames: [TextId, TextId, number, TextId, number, TextId][];
    /** Call, function, file, line, caller, program. */
    places: [TextId, TextId, TextId, number, TextId, TextId][];
    /** For each column its key, its title, and 1 if it is brief. */
    layouts: number[][];
    texts: string[];
}

interface Frame extends Site { source: string; module: string; inline: boolean; language: string }

/** Its frames start at the root. */
interface Stack { frames: Frame[]; cut: string }

interface Activity {
    stack: Stack; category: number; kind: string; label: string; samples: number; seconds: number;
}

/** Shots have places on an axis, in seconds, from which unsampled time is left out. */
interface Axis {
    at: Float64Array; left: Float64Array; right: Float64Array; length: number; breaks: number[];
}

interface Model {
    data: Payload; stacks: Stack[]; activities: Activity[]; axis: Axis;
    whole: Report; comparison: ViewTable[]; sites: Map<string, Frame>;
    /** The mean weight of a shot. */
    period: number;
    /** By shot: seconds since the run began, the seconds it stands for, and its first sample. */
    time: Float64Array; weight: Float64Array; first: Uint32Array;
    /** By sample. */
    thread: Uint32Array; shot: Uint32Array; category: Uint8Array;
}

/** Shots, without the one at `to`. */
interface ShotRange { from: number; to: number }

interface Lane { name: string; samples: number[] }

/** One stack's part in a flame graph. Its parts are shares of the whole graph. */
interface WeightedStack {
    stack: Stack; category: number; label: string; samples: number; width: number;
    /** In a comparison: the change in its share, and its samples on each side. */
    change: number; now: number; before: number;
}

interface Box {
    name: string; category: number; items: WeightedStack[]; level: number; width: number; left: number;
    /** One of those that it stands for; null for the root and the categories. */
    frame: Frame | null;
    parent: Box | null; children: Box[] | null;
}

interface FlameShape { inverted: boolean; byLine: boolean }

/** The stacks that go through one box of one shape. */
interface Focus { shape: FlameShape; names: string[] }

declare class DecompressionStream extends TransformStream { constructor(format: string); }
