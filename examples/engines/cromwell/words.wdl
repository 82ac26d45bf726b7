version 1.0

# Counts the words of each text in a task of its own, and then adds up the counts.
workflow words {
  input {
    Array[File] texts
    String image = "debian:12"
  }
  scatter (text in texts) {
    call count { input: text = text, image = image }
  }
  call add { input: counts = count.words, image = image }
  output {
    Int total = add.total
    File report = add.report
  }
}

task count {
  input {
    File text
    String image
  }
  command <<< wc -w < '~{text}' > words.txt >>>
  output { File words = "words.txt" }
  runtime { docker: image  memory: "1 GB" }
}

task add {
  input {
    Array[File] counts
    String image
  }
  command <<<
    cat ~{sep=" " counts} > report.txt
    awk '{ total += $1 } END { print total }' report.txt
  >>>
  output {
    Int total = read_int(stdout())
    File report = "report.txt"
  }
  runtime { docker: image  memory: "1 GB" }
}
