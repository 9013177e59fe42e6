# One panel for each block of `data`, which bench_ru writes.
set terminal svg size 920,330 font "sans,12" background "white"
set multiplot layout 1,4 margins 0.07,0.98,0.17,0.82 spacing 0.025 \
    title "The whole bill at 20 writes a second (modelled, without the sort surcharge)"
set logscale y
set yrange [100:40000]
set xrange [-0.3:3.3]
set grid ytics linecolor "#dddddd"
set border 3
set tics nomirror
set xlabel "pollers"
set ylabel "RU/s"
set key top left Left reverse samplen 2
array titles[4] = ["1 range", "10 ranges", "50 ranges", "200 ranges"]
do for [panel = 1:4] {
    set title titles[panel]
    plot data index panel - 1 using 0:3:xtic(2) with linespoints linewidth 2 pointtype 7 \
             linecolor "#d55e00" title "OpenWhisk", \
         data index panel - 1 using 0:4 with linespoints linewidth 2 pointtype 5 \
             linecolor "#56b4e9" title "view.fill=all", \
         data index panel - 1 using 0:5 with linespoints linewidth 2 pointtype 9 \
             linecolor "#000000" title "view.fill=auto"
    unset ylabel
    unset key
    set format y ""
}
