/* How a call of libidmint ends in an SQL error.
 *
 * PostgreSQL raises an error with longjmp, which must not cross libidmint's C++ frames. So an error that
 * comes during a wait, such as a cancel, is caught, and is raised again once the library has returned. */
#pragma once

/* For idmint_options' should_stop. It does all that a signal has asked of this backend. */
int handle_interrupts(void* unused);

/* Must follow each call of libidmint, with its result. It returns only for IDMINT_OK. */
void check(int result);
