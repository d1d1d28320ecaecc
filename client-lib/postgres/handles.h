/* A backend's libidmint handles, and the settings that they are opened with. */
#pragma once

#include <postgres.h>

/* The server's other headers need that one first. */
#include <fmgr.h>

#include <idmint/idmint.h>

void define_settings(void);

/* The handle for a name in the database's encoding. It may be closed by the next call, or by a change of a
 * setting. The call site's fn_extra remembers where it was found. */
idmint_generator* handle_for(FmgrInfo* call_site, const char* name, size_t name_bytes);
