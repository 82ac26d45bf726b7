version 1.0

workflow squares {
  scatter (n in [1, 2, 3]) {
    call square { input: n = n }
  }
  call add { input: files = square.file }
  output { Int total = add.total }
}

task square {
  input { Int n }
  command <<< echo $((~{n} * ~{n})) > square.txt >>>
  output { File file = "square.txt" }
}

task add {
  input { Array[File] files }
  command <<< cat ~{sep=" " files} | awk '{ total += $1 } END { print total }' >>>
  output { Int total = read_int(stdout()) }
}
