// Computes three calls deep, entering and leaving functions at full speed.
function inner(seed) {
    for (let i = 0; i < 20; i++)
        seed = (seed * 31 + (seed >> 7)) | 0;
    return seed;
}

function middle(seed) {
    return (inner(seed) + inner(seed + 1)) | 0;
}

function outer(seed) {
    for (let i = 0; i < 100; i++)
        seed = (seed + middle(seed)) | 0;
    return seed;
}

// V8 writes its jitdump through a buffer of 2 MiB, which further functions push out.
if (process.execArgv.includes("--perf-prof")) {
    outer(0);
    for (let i = 0; i < 4000; i++)
        new Function(`return ${i}`)();
}

for (let i = 0, total = 0; ; i++) {
    total = outer(total);
    if (i === 200)
        require("fs").writeSync(1, "ready\n");
}
