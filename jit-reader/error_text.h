#pragma once

/**
 * A script cannot raise an error in words of its own. So the worker has the debugger look for a
 * symbol that does not exist, and the module words the complaint as the debugger formats it.
 */
void error_text_set(const char *symbol, const char *message);
