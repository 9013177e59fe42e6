# One panel for each size of record, from the tables KB-POLLERS.md that ru.sh leaves in this folder.
set terminal svg size 920,420 font "sans,13" background "white"
set multiplot layout 1,3 margins 0.08,0.98,0.28,0.83 spacing 0.07 \
    title "Dollars a month for provisioned throughput and storage (modelled, at list prices)"
set xrange [0:100]
set yrange [0:*]
set xtics 20
set grid ytics linecolor "#dddddd"
set border 3
set tics nomirror
set xlabel "pollers"
set ylabel "$ a month"
set key at screen 0.52,0.07 center vertical maxrows 2 Left reverse samplen 2

array names[5] = ["OpenWhisk alone", "Local view, 1 reader", "Persister", "Direct writes", \
                  "Secondary index (model)"]
array colors[5] = ["#d55e00", "#000000", "#56b4e9", "#009e73", "#999999"]
array points[5] = [7, 9, 4, 12, 2]
array dashes[5] = [1, 1, 1, 1, 2]
totals(kb, name) = sprintf("< for n in 0 20 100; do echo $n $(grep -F '%s' %s-$n.md | cut -d'|' -f7); done", \
                           name, kb)
do for [kb in "1 10 100"] {
    set title sprintf("%s KB records, %s", kb, system("grep -o '[0-9]* ranges' " . kb . "-20.md"))
    plot for [i = 1:5] totals(kb, names[i]) with linespoints linewidth 2 pointtype points[i] \
        pointsize 0.7 dashtype dashes[i] linecolor rgb colors[i] title names[i]
    unset ylabel
    unset key
}
