// The data that payload.c writes, and the forms that the page makes of it.

/** An index into `texts`, or -1. */
type TextId = number;

interface Estimate { fraction: number; low: number; high: number; samples: number; threads: number }

interface Place {
    program?: string;
    call: string | null; function: string | null; file: string | null; line: number | null;
    caller: string | null;
}

/** Has one member, or none if the value is unknown. */
interface Cell {
    text?: string; flag?: boolean; count?: number; number?: number | null; duration?: number | null;
    estimate?: Estimate; category?: string; place?: Place; stack?: number; counts?: number[]; bytes?: number;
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

interface Category {
    name: string; label: string; share: Estimate; biasBelow: number; biasAbove: number;
    /** It is a share of all thread time, not of active time. */
    ofAll: boolean;
}

interface Payload {
    version: string; confidence: number; z: number; showIdle: boolean; dumped: boolean;
    filters: string | null; passed: Estimate;
    categories: Category[];
    verdict: { kind: string; text: string; next: string }[];
    findings: { text: string; category: number; alarm: boolean; always: boolean }[];
    warnings: string[];
    views: { name: string; tables: ViewTable[] }[];
    /** The rows that stack_changes.h describes. */
    changes?: Cell[][];
    processes: { name: string; host: string | null; pid: number; rank: number }[];
    threads: { process: number; tid: number; name: string }[];
    /** Stack, category, kind, samples, seconds; then the site's call, function, file, line, caller. */
    activities: number[][];
    /** One shot in this many is kept. */
    stride: number;
    originUs: number;
    /** In order of time. */
    shots: Record<'stepUs' | 'weightNs' | 'run' | 'snapshot' | 'count', Float64Array>;
    /**
     * Shot after shot. `threadStep` wraps around the list of threads. `state` is twice the holder's
     * status, plus 1 if it waited for a CPU.
     */
    samples: Record<'threadStep' | 'activity' | 'cpu' | 'holder' | 'state', Float64Array>;
    /** Why it is cut, as a TextId, and then its frames from the root. */
    stacks: number[][];
    /** Function, file, line, module, and 1 if inlined. */
    frames: [TextId, TextId, number, TextId, number][];
    texts: string[];
}

interface Frame { name: string; source: string; file: string; module: string; inline: boolean }

/** Its frames start at the root. */
interface Stack { frames: Frame[]; cut: string }

interface Activity {
    stack: Stack; category: number; kind: string; samples: number; seconds: number; place: Place;
}

/** Shots have places on an axis, in seconds, from which unsampled time is left out. */
interface Axis {
    at: Float64Array; left: Float64Array; right: Float64Array; length: number; breaks: number[];
}

interface Model {
    data: Payload; stacks: Stack[]; activities: Activity[]; axis: Axis;
    /** The mean weight of a shot. */
    period: number;
    /** By shot: seconds since the first, the seconds it stands for, and its first sample. */
    time: Float64Array; weight: Float64Array; first: Uint32Array;
    /** By sample. */
    thread: Uint32Array; shot: Uint32Array; category: Uint8Array;
}

/** Shots, without the one at `to`. */
interface ShotRange { from: number; to: number }

interface Lane { name: string; samples: number[] }

/** One stack's part in a flame graph. Its parts are shares of the whole graph. */
interface WeightedStack {
    stack: Stack; category: number; samples: number; width: number;
    change: number; beyondNoise: boolean;
}

interface Box {
    name: string; category: number; items: WeightedStack[]; level: number; width: number; left: number;
    parent: Box | null; children: Box[] | null;
}

interface FlameShape { inverted: boolean; byLine: boolean }

declare class DecompressionStream extends TransformStream { constructor(format: string); }
