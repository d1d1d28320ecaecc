/* A backend's libidmint handles, and the settings that they are opened with. */
#pragma once

#include <postgres.h>

#include <idmint/idmint.h>

void define_settings(void);

/* The handle for a name in the database's encoding. It may be closed by the next call, or by a change of a
 * setting. */
idmint_generator* handle_for(const char* name, size_t name_bytes);
