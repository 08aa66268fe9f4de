// Configures the FileDropper's FilePond, and passes it the files that are dropped or picked elsewhere on the tab.

// Panel calls render again when the dropper is replaced, so each call removes the listeners of the previous one.
let listeners = null

export function render({model, el}) {
  listeners?.abort()
  listeners = new AbortController()
  const listen = (type, listener) => document.addEventListener(type, listener, {signal: listeners.signal})
  let pond = null
  const findRole = (event) => event.composedPath().find((node) => node.dataset?.role)?.dataset.role ?? ""
  const hasFiles = (event) => el.checkVisibility() && event.dataTransfer.types.includes("Files")

  function addFiles(files, event) {
    const metadata = {role: files.length === 1 ? findRole(event) : ""}
    // FilePond shows a rejected file with the reason.
    for (const file of files) pond.addFile(file, {metadata, index: pond.getFiles().length}).catch(() => {})
  }

  FilePond.setOptions({
    labelIdle: 'Drop files anywhere on this tab, or <span class="filepond--label-action">browse</span>',
    labelMaxFileSize: "The limit is {filesize}; the command line takes larger files",
    // FileDropper joins chunks by file name, so two files of one name must not overlap.
    maxParallelUploads: 1,
    allowRevert: false,
    allowMinimumUploadDuration: false,
    labelTapToCancel: "",
    oninitfile: (item) => model.send_msg({name: item.filename, role: item.getMetadata("role") ?? ""}),
    // From here on, the Files card lists the file.
    onprocessfile(error, item) {
      if (!error) pond.removeFile(item.id)
      dispatchEvent(new Event("explorer:request"))
    },
  })
  el.addEventListener("FilePond:init", ({detail}) => (pond = detail.pond), {signal: listeners.signal})
  for (const type of ["dragenter", "dragover"]) listen(type, (event) => hasFiles(event) && event.preventDefault())
  listen("drop", (event) => {
    // FilePond has already handled a drop on its own element.
    if (!hasFiles(event) || event.defaultPrevented) return
    event.preventDefault()
    addFiles([...event.dataTransfer.files], event)
  })
  listen("input", (event) => {
    const [input] = event.composedPath()
    if (input.type !== "file" || !findRole(event)) return
    addFiles([...input.files], event)
    input.value = ""
  })
  el.replaceChildren(model.get_child("dropper"))
}
