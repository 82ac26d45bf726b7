version 1.0

workflow endless {
  call wait
}

task wait {
  command <<< echo yes > ~/started; sleep infinity >>>
}
