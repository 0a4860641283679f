# Four threads compute, so three wait for the GVL: the time of the four less the process's CPU time.
# Three more are idle.
def now(clock) = Process.clock_gettime(clock)

Thread.new { sleep }
Thread.new { Queue.new.pop }
Thread.new { loop { sleep 1000 } }
4.times { Thread.new { loop { 1000.times { |i| i * i } } } }
$stdout.sync = true
puts "ready"
puts 4 * now(Process::CLOCK_MONOTONIC) - now(Process::CLOCK_PROCESS_CPUTIME_ID) while gets
