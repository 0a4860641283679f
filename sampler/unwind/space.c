#include "sampler/unwind/space.h"

#include "base/clock.h"
#include "sampler/unwind/image_cache.h"
#include "sampler/unwind/moved_code.h"

/* Code without a fingerprint can only be checked by reading the maps, which is done this often. */
#define MAPS_LIFETIME (250 * MILLISECOND)
/* Code that changes twice within this time may well change, and change back, between two checks. */
#define CHURN_TIME (2 * SECOND)
/* A JIT gives the addresses of dead code to new code. */
#define SHAPES_LIFETIME SECOND

enum {
    MAX_CHANGES = 64,
    MAX_SHAPES = 16384,
    CODE_BEFORE = 16384, /* bytes around an address in which its function's ends are looked for */
    CODE_AFTER = 8192,
};

/* What is known of one mapping. */
struct binding {
    struct cached_image *cached; /* NULL until it is needed */
    uint64_t bias;
    uint64_t checked; /* in this batch */
};

/* Addresses whose code was seen to go away. */
struct change {
    uint64_t start, end;
    uint64_t batch;
    int64_t time;
    bool churning;
};

struct space {
    struct image_cache *cache;
    struct requester requester;
    struct maps maps;
    struct binding *bindings; /* one for each mapping */
    struct cached_image *anonymous;
    VECTOR(struct change) changes;
    uint64_t batch, maps_batch;
    int64_t maps_time;
    struct table shapes; /* by address -> struct frame_shape */
    int64_t shapes_time;
    bool ended; /* the maps could not be read */
};

static struct binding *binding_of(const struct space *space, const struct mapping *mapping)
{
    return &space->bindings[mapping - space->maps.mappings.items];
}

static void note_change(struct space *space, const struct mapping *mapping)
{
    struct change latest = {mapping->start, mapping->end, space->batch, clock_now(), false};
    VECTOR_FOR_EACH (change, &space->changes) {
        if (change->start < latest.end && latest.start < change->end) {
            latest.churning = change->batch == latest.batch
                                  ? change->churning
                                  : latest.time - change->time < CHURN_TIME;
        } else if (space->changes.count < MAX_CHANGES) {
            continue;
        }
        latest.start = change->start < latest.start ? change->start : latest.start;
        latest.end = change->end > latest.end ? change->end : latest.end;
        *change = latest;
        return;
    }
    VECTOR_PUSH(&space->changes, latest);
}

/* The next batch's copies too can be older than the check that saw the change. */
static bool is_recent(const struct space *space, const struct change *change)
{
    return space->batch <= change->batch + 1;
}

static bool may_have_changed(const struct space *space, uint64_t address)
{
    VECTOR_FOR_EACH (change, &space->changes)
        if (address >= change->start && address < change->end &&
            (change->churning || is_recent(space, change)))
            return true;
    return false;
}

static void forget_old_changes(struct space *space)
{
    for (size_t i = space->changes.count; i-- > 0;) {
        struct change *change = &space->changes.items[i];
        if (!is_recent(space, change) && clock_now() - change->time > CHURN_TIME)
            *change = space->changes.items[--space->changes.count];
    }
}

static bool same_code(const struct mapping *a, const struct mapping *b)
{
    return a && b && a->kind == b->kind &&
           (a->kind == MAPPING_ANONYMOUS || (a->device == b->device && a->inode == b->inode &&
                                             a->start - a->offset == b->start - b->offset));
}

/* V8 maps its built-in functions a second time, among the code that it generates. */
static bool is_second_mapping(const struct space *space, const struct mapping *mapping)
{
    VECTOR_FOR_EACH (other, &space->maps.mappings)
        if (other != mapping && other->inode == mapping->inode &&
            other->device == mapping->device &&
            mapping->offset - other->offset < other->end - other->start &&
            mapping->end - mapping->start < other->end - other->start)
            return true;
    return false;
}

/* So that the addresses in a core's missing binary can be looked up in it elsewhere. */
static uint64_t bias_of_missing(const struct space *space, const struct mapping *mapping)
{
    Elf64_Ehdr header = {.e_type = ET_DYN};
    if (!space_is_core(space))
        return 0;
    target_read(&space->requester.target, mapping->header, &header, sizeof header);
    return header.e_type == ET_DYN ? mapping->header : 0;
}

static struct cached_image *bind_image(struct space *space, const struct mapping *mapping)
{
    struct binding *binding = binding_of(space, mapping);
    if (mapping->kind == MAPPING_ANONYMOUS || is_second_mapping(space, mapping)) {
        if (!space->anonymous)
            space->anonymous = image_cache_anonymous(space->cache, &space->requester, &space->maps);
        *binding = (struct binding){.cached = space->anonymous};
        return binding->cached;
    }
    binding->cached = image_cache_load(space->cache, &space->requester, mapping, &binding->bias);
    if (!binding->cached)
        *binding = (struct binding){.cached = image_cache_opaque(space->cache, mapping->path),
                                    .bias = bias_of_missing(space, mapping)};
    return binding->cached;
}

static void adopt_maps(struct space *space, const struct maps *maps)
{
    struct binding *bindings = xcalloc(maps->mappings.count + 1, sizeof *bindings);
    VECTOR_FOR_EACH (old, &space->maps.mappings)
        if (old->kind != MAPPING_ANONYMOUS && !same_code(old, maps_find(maps, old->start)))
            note_change(space, old);
    VECTOR_FOR_EACH (mapping, &maps->mappings) {
        const struct mapping *old = maps_find(&space->maps, mapping->start);
        const struct binding *binding = old ? binding_of(space, old) : NULL;
        if (old && !same_code(old, mapping))
            note_change(space, mapping);
        else if (binding && binding->cached && binding->cached->image.bytes)
            bindings[mapping - maps->mappings.items] = *binding;
    }
    maps_deinit(&space->maps);
    free(space->bindings);
    space->maps = *maps;
    space->bindings = bindings;
}

/* Does nothing, and returns false, if the maps have been read in this batch. */
static bool refresh(struct space *space)
{
    if (space->maps_batch == space->batch)
        return false;
    space->maps_batch = space->batch;
    space->maps_time = clock_now();
    struct maps maps;
    space->ended = !target_read_maps(&space->requester.target, MAPS_CODE, &maps);
    if (space->ended)
        return false;
    moved_code_restore(&space->requester.target, &space->maps, &maps);
    adopt_maps(space, &maps);
    requester_update(&space->requester, space->cache);
    /* Other files can still be opened after the process has ended; these may not be. The program
     * itself comes first, and a build or a test often deletes it at once. */
    VECTOR_FOR_EACH (mapping, &space->maps.mappings)
        if (mapping->kind != MAPPING_ANONYMOUS && !binding_of(space, mapping)->cached &&
            (mapping->deleted || mapping->kind == MAPPING_VDSO ||
             mapping == space->maps.mappings.items))
            bind_image(space, mapping);
    return true;
}

struct space *space_create(struct image_cache *cache, const struct target_reader *target)
{
    struct space *space = NEW(struct space);
    *space = (struct space){.cache = cache, .batch = 1};
    requester_init(&space->requester, target);
    refresh(space);
    return space;
}

void space_destroy(struct space *space)
{
    if (!space)
        return;
    maps_deinit(&space->maps);
    VECTOR_DEINIT(&space->changes);
    table_deinit(&space->shapes);
    free(space->bindings);
    free(space);
}

void space_begin_batch(struct space *space, const struct target_reader *target)
{
    space->requester.target = *target;
    space->batch++;
    forget_old_changes(space);
    if (table_count(&space->shapes) && clock_now() - space->shapes_time > SHAPES_LIFETIME)
        table_deinit(&space->shapes);
}

const struct maps *space_maps(const struct space *space, uint64_t *generation)
{
    *generation = space->maps_batch;
    return &space->maps;
}

/* Returns false if the maps were read again, which leaves `mapping` dangling. */
static bool check(struct space *space, const struct mapping *mapping)
{
    struct binding *binding = binding_of(space, mapping);
    bool first = !binding->cached;
    const struct cached_image *cached = first ? bind_image(space, mapping) : binding->cached;
    const struct fingerprint *fingerprint = &cached->fingerprint;
    bool stale;
    if (!cached->image.bytes) {
        stale = (first && mapping->kind != MAPPING_ANONYMOUS) ||
                clock_now() - space->maps_time > MAPS_LIFETIME;
    } else {
        enum match match = loaded_image_match(&space->requester.target, fingerprint, binding->bias);
        if (match == MATCH_NO) {
            note_change(space, mapping);
            binding->cached = NULL;
        }
        /* Two small libraries without build ids can have the same first page. */
        stale = match != MATCH_YES || (!fingerprint->is_build_id && mapping->kind == MAPPING_FILE &&
                                       !target_still_maps(&space->requester.target, mapping));
    }
    if (stale && refresh(space))
        return false;
    binding->checked = space->batch;
    return true;
}

enum lookup_result space_find(struct space *space, uint64_t address, struct placement *placement)
{
    const struct mapping *mapping;
    bool settled;
    do {
        mapping = maps_find(&space->maps, address);
        settled = mapping
                      ? binding_of(space, mapping)->checked == space->batch || check(space, mapping)
                      : !refresh(space);
    } while (!settled);
    if (!mapping)
        return space->ended || may_have_changed(space, address) ? FOUND_CHANGE : FOUND_NOTHING;
    const struct binding *binding = binding_of(space, mapping);
    if (!binding->cached || may_have_changed(space, address))
        return FOUND_CHANGE;
    *placement = (struct placement){binding->cached, mapping->start, mapping->end, binding->bias};
    return FOUND_CODE;
}

/* Linkers put an image's data above its code. */
bool space_find_data(struct space *space, uint64_t address, struct placement *placement)
{
    uint64_t code = 0;
    VECTOR_FOR_EACH (mapping, &space->maps.mappings)
        if (mapping->kind == MAPPING_FILE && mapping->start <= address)
            code = mapping->start;
    if (!code || space_find(space, code, placement) != FOUND_CODE)
        return false;
    /* A core has the headers of a binary that is missing. */
    uint8_t page[FINGERPRINT_SIZE];
    struct image head = {.bytes = page};
    const struct image *image = &placement->cached->image;
    if (!image->bytes && space_is_core(space)) {
        head.size = target_read(&space->requester.target, maps_find(&space->maps, code)->header,
                                page, sizeof page);
        image = &head;
    }
    Elf64_Phdr segment;
    for (size_t i = 0; image_segment(image, i, &segment); i++)
        if (segment.p_type == PT_LOAD &&
            address - placement->bias - segment.p_vaddr < segment.p_memsz)
            return true;
    return false;
}

/* The signature lies above the bits of an address, and the vDSO or a library is near the top. */
uint64_t space_strip_signature(const struct space *space, uint64_t address)
{
    enum {
        FEWEST_BITS = 35
    };
    size_t count = space->maps.mappings.count;
    if (!arch.signs_returns || !count)
        return address;
    uint64_t highest = space->maps.mappings.items[count - 1].start | UINT64_C(1) << FEWEST_BITS;
    return address & UINT64_MAX >> __builtin_clzll(highest);
}

bool space_read_word(const struct space *space, uint64_t address, uint64_t *word)
{
    return target_read_exactly(&space->requester.target, address, word, sizeof *word);
}

bool space_is_core(const struct space *space)
{
    return target_is_core(&space->requester.target);
}

bool space_has_code(const struct space *space, uint64_t address)
{
    return maps_find(&space->maps, space_strip_signature(space, address)) != NULL;
}

static struct frame_shape read_shape(const struct space *space, const struct placement *placement,
                                     uint64_t address)
{
    const struct image *image = &placement->cached->image;
    if (image->bytes) {
        struct code code = image_code_at(image, address - placement->bias);
        code.address += placement->bias;
        return arch.frame_shape(code_around(code, address, CODE_BEFORE, CODE_AFTER), address);
    }
    uint8_t bytes[CODE_BEFORE + CODE_AFTER];
    uint64_t start =
        address - placement->start > CODE_BEFORE ? address - CODE_BEFORE : placement->start;
    uint64_t end = placement->end - address > CODE_AFTER ? address + CODE_AFTER : placement->end;
    size_t size = target_read(&space->requester.target, start, bytes, end - start);
    return arch.frame_shape((struct code){bytes, size, start}, address);
}

struct frame_shape space_shape(struct space *space, const struct placement *placement,
                               uint64_t address)
{
    if (table_count(&space->shapes) == MAX_SHAPES)
        table_deinit(&space->shapes);
    if (!table_count(&space->shapes))
        space->shapes_time = clock_now();
    bool added;
    struct frame_shape *shape =
        table_get(&space->shapes, &address, sizeof address, sizeof *shape, &added);
    if (added)
        *shape = read_shape(space, placement, address);
    return *shape;
}
