# The debugger runs this once it has loaded the dynamic loader's symbols. No hook runs for a core
# that is named on the command line, so this stands in for one.
pyframes-after-startup
