/* Preloaded, makes libunwind take its table argument as one on the other side of 1.6 does. */
#include <dlfcn.h>
#include <libunwind.h>
#include <stddef.h>
#include <string.h>

#define TEXT_OF(name) #name
#define TEXT(name) TEXT_OF(name)
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)

typedef int search(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);
search search_unwind_table;

/* Version 1.6 put one more word before the union. */
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *argument)
{
    unw_dyn_info_t shifted = *table;
    memcpy(&shifted.u, (char *)table + offsetof(unw_dyn_info_t, u) - sizeof ip, sizeof shifted.u);
    search *real = dlsym(RTLD_NEXT, TEXT(search_unwind_table));
    return real(space, ip, &shifted, info, need_unwind_info, argument);
}
