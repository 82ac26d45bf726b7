version 1.0

workflow shell {
  input {
    Array[String] lines
    String image
  }
  scatter (line in lines) {
    call execute { input: line = line, image = image }
  }
}

task execute {
  input {
    String line
    String image
  }
  command <<< ~{line} >>>
  runtime { docker: image  memory: "1 GB" }
}
