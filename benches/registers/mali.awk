# Reads what Mesa's Mali compiler prints of a kernel, and gives its registers, its spills, and how
# many instructions inside loops store or load a spilled value.

# The listings of the compiler's passes end with a brace, and then comes the machine code.
/^}/ { count = 0; split("", is_spill); split("", is_in_loop) }

/^   [A-Z]/ {
  is_spill[++count] = /thread_local_pointer/
  if (/^   BRANCH/ && match($0, /offset:-[0-9]+/))
    for (i = count + 1 + substr($0, RSTART + 7, RLENGTH - 7); i <= count; i++) is_in_loop[i] = 1
}

# It gives no count of registers, but runs two threads at once only with up to 32.
/spills:fills/ {
  for (i = 2; i <= NF; i++) {
    if ($i == "threads,") registers = 64 / $(i - 1)
    if ($i == "spills:fills") spills = int($(i - 1))
  }
  seen = in_loops = 0
  for (i = 1; i <= count; i++) { seen += is_spill[i]; in_loops += is_spill[i] && is_in_loop[i] }
}

# Spills that are not in the listing mean that its format has changed.
END { if (registers && seen >= spills) print "≤" registers, spills, in_loops }
