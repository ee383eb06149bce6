# The debugger runs this for the dynamic loader, once it has the core or the process that its command
# line names and has auto-loaded CPython's own commands. No hook runs at that time.
_pyframes-after-startup
