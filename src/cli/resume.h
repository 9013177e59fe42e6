/* The file in which `poll --resume` keeps its cursor. Both calls report their own failure. */
#pragma once

/* Gives the token, which the caller frees, or NULL if the file is missing or empty. */
int resume_load(const char *path, char **token);
/* Replaces the file atomically. */
int resume_save(const char *path, const char *token);
