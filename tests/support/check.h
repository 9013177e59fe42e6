/* cmocka with the headers that it needs first, and assertions about the library's errors. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <actstore/actstore.h>
#include <cmocka.h>

/* Both consume the error. */
#define assert_ok(error) check_error((error), ACTSTORE_OK, "", __FILE__, __LINE__)
#define assert_fails(error, status, words) check_error((error), status, words, __FILE__, __LINE__)
#define assert_contains(text, words) check_contains((text), (words), __FILE__, __LINE__)

void check_error(actstore_error *error, actstore_status status, const char *words, const char *file,
                 int line);
void check_contains(const char *text, const char *words, const char *file, int line);
