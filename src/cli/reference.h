/* The man page and the shells' completion scripts, made from the command tables. */
#pragma once
#include <stdio.h>

void reference_write_man_page(FILE *out);
void reference_write_bash_completion(FILE *out);
void reference_write_zsh_completion(FILE *out);
