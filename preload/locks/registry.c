#include "preload/locks/registry.h"

#include "preload/locks/modules.h"

#include <errno.h>
#include <pthread.h>

/* A place may use this part of the items that are left. Some locks use up more of its quota. */
#define QUOTA_PARTS 3
#define DESTROYED_COST 15 /* since the next will be short-lived too */
#define SHARED_COST 8     /* since the maps are read for it */

#define GROUPED_BITS 15
#define MAIN_STACK_SIZE (8 << 20)
#define LARGEST_STACK (256 << 20)

/* In a key's second word, where they cannot be taken for a process. */
#define KEY_GROUP (UINT64_C(1) << 62)
#define KEY_SHARED (UINT64_C(1) << 63)

/* Remembers the group of a lock, until another lock takes its place. */
struct grouped_lock {
    const void *address;
    uint32_t group;
    struct table_users users;
};

static struct grouped_lock grouped_locks[1 << GROUPED_BITS];

static struct grouped_lock *grouped_slot(const void *address)
{
    return &grouped_locks[(uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - GROUPED_BITS)];
}

static uint32_t add(const struct table_lock *draft, uint32_t outdated)
{
    struct lock_table *table = this_process.table;
    uint32_t id = set_take(SET(table->locks), draft->key);
    if (id)
        *SET_ITEM(table->locks, id) = *draft;
    return set_publish(SET(table->locks), id, outdated);
}

/* When the table is nearly full, all places share one group. */
static uint32_t find_group(const struct table_lock *member)
{
    struct lock_table *table = this_process.table;
    struct table_lock draft = {KEY(member->made, KEY_GROUP | member->kind), .kind = member->kind,
                               .flags = member->flags | TABLE_LOCK_GROUP, .made = member->made};
    uint32_t id = set_find(SET(table->locks), draft.key);
    if (!id && draft.made && LOAD(table->locks.used) > SET_CAPACITY(table->locks) / 64 * 63)
        return find_group(&(struct table_lock){.kind = member->kind});
    return id ? id : add(&draft, 0);
}

static struct known_lock join_group(const void *address, const struct table_lock *draft)
{
    struct grouped_lock *slot = grouped_slot(address);
    uint32_t group = find_group(draft);
    STORE(slot->address, NULL);
    STORE(slot->group, group);
    STORE(slot->users.last_owner, 0);
    STORE(slot->address, address);
    return (struct known_lock){group, true, &slot->users};
}

static bool take_quota(uint32_t stack, uint32_t cost)
{
    struct lock_table *table = this_process.table;
    uint32_t *taken = &SET_ITEM(table->frames, stack)->quota_used;
    uint32_t used = LOAD(table->locks.used), room = SET_CAPACITY(table->locks) / 8 * 7;
    if (used >= room || LOAD(*taken) >= (room - used) / QUOTA_PARTS ||
        LOAD(table->counts.used) >= SET_CAPACITY(table->counts) / 4 * 3)
        return false;
    ADD(*taken, cost);
    return true;
}

/* A thread's control block lies at the top of its stack. Of other threads, only main's is known. */
static bool is_on_stack(uintptr_t address)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0), top = (uintptr_t)pthread_self();
    return this_process.stack_top - address < MAIN_STACK_SIZE ||
           (sp < address && address < top && top - sp < LARGEST_STACK &&
            this_thread.tid != this_process.pid);
}

static uint32_t find_shared(const struct table_lock *own)
{
    struct table_lock draft = {
        .kind = own->kind, .home = HOME_SHARED, .flags = own->flags, .made = own->made};
    int saved = errno;
    draft.module = modules_find_shared(own->address, &draft.offset);
    errno = saved;
    if (!draft.module)
        return 0;
    draft.key =
        KEY(draft.offset, KEY_SHARED | ((uint64_t)draft.module * COUNTED_KINDS + own->kind));
    uint32_t id = set_find(SET(this_process.table->locks), draft.key);
    return id ? id : add(&draft, 0);
}

static void find_home(struct table_lock *draft)
{
    const struct own_module *module = modules_find(draft->address);
    if (module && module->id) {
        draft->home = HOME_STATIC;
        draft->module = module->id;
        draft->offset = draft->address - module->bias;
    } else {
        draft->home = is_on_stack(draft->address) ? HOME_STACK : HOME_HEAP;
    }
}

/* `draft` has where and how it was made, and perhaps its alias. */
static struct known_lock create(const struct lock_sighting *sighting, struct table_lock *draft)
{
    struct lock_table *table = this_process.table;
    draft->kind = sighting->kind;
    if (!take_quota(draft->made, sighting->process_shared ? SHARED_COST : 1))
        return join_group(sighting->address, draft);
    draft->key = registry_key(sighting->address, sighting->kind, this_thread.process_serial);
    draft->pid = this_process.pid;
    draft->address = (uintptr_t)sighting->address;
    if (sighting->process_shared && !draft->alias)
        draft->alias = find_shared(draft);
    find_home(draft);
    uint32_t old = set_find(SET(table->locks), draft->key);
    add(draft, LOAD(SET_ITEM(table->locks, old)->flags) & TABLE_LOCK_DESTROYED ? old : 0);
    struct known_lock known = registry_peek(sighting->address, sighting->kind);
    return known.id ? known : join_group(sighting->address, draft);
}

struct known_lock registry_find_slowly(const struct lock_sighting *sighting)
{
    struct lock_table *table = this_process.table;
    struct grouped_lock *slot = grouped_slot(sighting->address);
    uint32_t group = LOAD(slot->group);
    if (LOAD(slot->address) == sighting->address &&
        SET_ITEM(table->locks, group)->kind == sighting->kind)
        return (struct known_lock){group, true, &slot->users};

    struct table_lock draft = {.made = sighting->stack};
    struct set_key key =
        registry_key(sighting->address, sighting->kind, this_process.parent_serial);
    uint32_t id = this_process.parent_serial ? set_find(SET(table->locks), key) : 0;
    const struct table_lock *inherited = SET_ITEM(table->locks, id);
    if (id && !(LOAD(inherited->flags) & TABLE_LOCK_DESTROYED)) {
        draft.made = inherited->made;
        draft.flags = inherited->flags & TABLE_LOCK_INITIALIZED;
        draft.alias = inherited->alias;
    }
    return create(sighting, &draft);
}

void registry_end(const void *address, enum counted_kind kind)
{
    struct lock_table *table = this_process.table;
    uint32_t id =
        set_find(SET(table->locks), registry_key(address, kind, this_thread.process_serial));
    struct table_lock *lock = SET_ITEM(table->locks, id);
    if (id && !(LOAD(lock->flags) & TABLE_LOCK_DESTROYED)) {
        __atomic_or_fetch(&lock->flags, TABLE_LOCK_DESTROYED, __ATOMIC_RELEASE);
        ADD(SET_ITEM(table->frames, lock->made)->quota_used, DESTROYED_COST);
    }
    struct grouped_lock *slot = grouped_slot(address);
    if (LOAD(slot->address) == address)
        STORE(slot->address, NULL);
}

void registry_end_range(uintptr_t start, uintptr_t end)
{
    struct lock_table *table = this_process.table;
    for (uint32_t id = 1; id <= LOAD(table->locks.used) && id < SET_CAPACITY(table->locks); id++) {
        const struct table_lock *lock = &table->locks.items[id];
        if (lock->address - start < end - start && lock->pid == this_process.pid)
            registry_end((const void *)lock->address, lock->kind);
    }
}

void registry_begin(const struct lock_sighting *sighting)
{
    registry_end(sighting->address, sighting->kind);
    create(sighting,
           &(struct table_lock){.flags = TABLE_LOCK_INITIALIZED, .made = sighting->stack});
}

/* The last of the room is for one count of each lock, without its stacks. */
struct table_count *registry_add_count(struct set_key key)
{
    struct lock_table *table = this_process.table;
    if (LOAD(table->counts.used) >= SET_CAPACITY(table->counts) / 8 * 7)
        key.second &= 1;
    return SET_ITEM(table->counts, key.first ? set_get(SET(table->counts), key) : 0);
}
