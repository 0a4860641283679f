/* Tells the frame of code without tables, by following its instructions to where they leave it. */
#include "base/memory.h"
#include "sampler/arch/x86_64_code.h"
#include "sampler/arch/x86_64_effects.h"

#include <string.h>

enum {
    WORD = 8,
    RSP = 4,
    RBP = 5,
    MAX_PATHS = 48,
    MAX_STEPS = 768, /* on all paths */
    MAX_PATH_STEPS = 160,
    MAX_FRAME = 1 << 20,
    RESUME_STEPS = 4,
    PROLOGUE_STEPS = 16,
};

struct path {
    uint64_t address;
    int64_t popped;  /* how far the stack pointer has risen */
    bool lost;       /* it was changed in a way that is not followed */
    bool called;     /* a call may never return, so other code may follow it */
    bool rbp_pushed; /* by the previous instruction */
    bool rbp_popped; /* from `saved` */
    int64_t saved;
};

struct search {
    struct code code;
    struct path paths[MAX_PATHS];
    unsigned path_count, steps;
    struct frame_shape shape;
};

static bool moves(const struct instruction *in, unsigned from, unsigned to)
{
    return in->has_modrm && in->mode == 3 && in->rex & REX_W &&
           ((in->opcode == 0x89 && x86_64_reg(in) == from && x86_64_rm(in) == to) ||
            (in->opcode == 0x8b && x86_64_rm(in) == from && x86_64_reg(in) == to));
}

static bool is_on_rbp(const struct instruction *in, unsigned opcode)
{
    return in->opcode == opcode + RBP && !(in->rex & REX_B);
}

/* LEAVE, a copy to the stack pointer, or an access to a local variable. */
static bool relies_on_rbp(const struct instruction *in)
{
    bool local = in->has_modrm && in->opcode < TWO_BYTE && (in->mode == 1 || in->mode == 2) &&
                 x86_64_rm(in) == RBP && in->displacement < 0;
    return in->opcode == 0xc9 || moves(in, RBP, RSP) || local;
}

static bool conclude(struct search *search, const struct path *path, unsigned kind,
                     int64_t distance)
{
    if (path->lost || distance < 0 || distance > MAX_FRAME || distance % WORD)
        return false;
    search->shape.kind = kind;
    search->shape.distance = distance;
    return true;
}

static bool conclude_at_exit(struct search *search, const struct path *path, bool returns)
{
    if (path->rbp_popped && path->saved >= 0)
        return path->saved + WORD == path->popped &&
               conclude(search, path, SHAPE_SAVED, path->saved);
    if (path->called)
        return false;
    if (returns && !conclude(search, path, SHAPE_BARE, path->popped))
        search->shape.kind = SHAPE_GONE;
    if (returns)
        return true;
    if (search->shape.kind == SHAPE_UNKNOWN) /* another path may tell for sure */
        conclude(search, path, SHAPE_JUMP, path->popped);
    return false;
}

static void add_path(struct search *search, struct path path, uint64_t address)
{
    for (unsigned i = 0; i < search->path_count; i++)
        if (search->paths[i].address == address)
            return;
    path.address = address;
    if (search->path_count < MAX_PATHS)
        search->paths[search->path_count++] = path;
}

/* Returns true once the shape is certain. */
static bool follow(struct search *search, struct path path)
{
    struct instruction in;
    for (unsigned step = 0;
         step < MAX_PATH_STEPS && search->steps++ < MAX_STEPS &&
         x86_64_decode(code_from(search->code, path.address), &in) && !x86_64_is_trap(&in);
         step++) {
        unsigned op = in.opcode;
        path.address += in.length;
        if (moves(&in, RSP, RBP)) /* the frame is only now being made */
            return !path.called &&
                   (path.rbp_pushed ? conclude(search, &path, SHAPE_BARE, path.popped + WORD)
                                    : conclude(search, &path, SHAPE_SAVED, path.popped));
        if (!path.rbp_popped && relies_on_rbp(&in)) {
            search->shape.kind = SHAPE_FRAME_POINTER;
            search->shape.resumes = search->steps <= RESUME_STEPS;
            return true;
        }
        if (op == 0xc3 || op == 0xc2 || (op == 0xff && in.reg == 4))
            return conclude_at_exit(search, &path, op != 0xff);
        if (op == 0xe9 || op == 0xeb || x86_64_is_branch(&in))
            add_path(search, path, path.address + in.immediate);
        if (op == 0xe9 || op == 0xeb)
            return false;
        path.called |= op == 0xe8 || (op == 0xff && in.reg == 2);
        path.rbp_pushed = is_on_rbp(&in, 0x50);
        if (is_on_rbp(&in, 0x58)) {
            path.rbp_popped = true;
            path.saved = path.popped;
        }
        int64_t rise;
        path.lost |= !x86_64_stack_rise(&in, &rise);
        path.popped += rise;
    }
    return false;
}

/* push %rbp; mov %rsp, %rbp, in either encoding; then pushes, and one subtraction. */
static int32_t prologue_size(struct code code, uint64_t address)
{
    struct instruction in;
    size_t at = address - code.address;
    while (at >= 4 && memcmp(code.bytes + at - 4, "\x55\x48\x89\xe5", 4) != 0 &&
           memcmp(code.bytes + at - 4, "\x55\x48\x8b\xec", 4) != 0) {
        const uint8_t *push = memrchr(code.bytes, 0x55, at - 4);
        at = push ? push - code.bytes + 4 : 0;
    }
    if (at < 4)
        return -1;
    int64_t size = 0, rise = 0;
    uint64_t next = code.address + at;
    for (unsigned step = 0;
         step < PROLOGUE_STEPS && next < address && rise >= -WORD &&
         x86_64_decode(code_from(code, next), &in) && x86_64_stack_rise(&in, &rise) && rise <= 0;
         step++) {
        size -= rise;
        next += in.length;
    }
    return size <= MAX_FRAME ? (int32_t)size : -1;
}

struct frame_shape x86_64_frame_shape(struct code code, uint64_t address)
{
    struct search search = {.code = code, .shape.prologue = -1};
    if (!code_from(code, address).size)
        return search.shape;
    add_path(&search, (struct path){0}, address);
    for (unsigned i = 0; i < search.path_count && !follow(&search, search.paths[i]);)
        i++;
    search.shape.follows_call = x86_64_call_before(code, address).kind != CALL_NONE;
    if (search.shape.kind != SHAPE_FRAME_POINTER)
        search.shape.prologue = prologue_size(code, address);
    return search.shape;
}
