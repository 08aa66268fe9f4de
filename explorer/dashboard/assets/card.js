// A card: its text, its downloads, and its content.

// Make `current`'s children like `expected`'s, touching only what differs, so that focus and a drag survive.
function patchChildren(current, expected) {
  const old = [...current.childNodes], updated = [...expected.childNodes]
  updated.forEach((node, index) => {
    const existing = old[index]
    if (!existing) current.append(node)
    else if (existing.nodeName !== node.nodeName || existing.type !== node.type) existing.replaceWith(node)
    else if (!node.attributes) existing.data === node.data || (existing.data = node.data)
    else if (!existing.isEqualNode(node)) {
      for (const {name} of [...existing.attributes]) if (!node.hasAttribute(name)) existing.removeAttribute(name)
      for (const {name, value} of node.attributes) existing.setAttribute(name, value)
      if (existing.type === "range" && !existing.matches(":active")) existing.value = node.value
      patchChildren(existing, node)
    }
  })
  for (const extra of old.slice(updated.length)) extra.remove()
}

function setHTML(element, html = "") {
  if (element.lastHTML !== html) {
    const template = document.createElement("template")
    template.innerHTML = element.lastHTML = html
    patchChildren(element, template.content)
  }
}

function saveFile(blob, name) {
  const link = Object.assign(document.createElement("a"), {href: URL.createObjectURL(blob), download: name})
  link.click()
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
}

export function render({model, el, view}) {
  const hasPlot = view.model.css_classes.includes("plot")
  let requestCount = 0
  el.innerHTML = `<div class="head"><h2></h2><div class="tools"></div></div>
    <div class="content"></div><div class="body"></div><p class="caption"></p>`
  const [heading, tools, content, body, caption] = el.querySelectorAll("h2, .tools, .content, .body, .caption")
  el.dataset.card = model.heading
  if (model.content) content.append(model.get_child("content"))
  if (hasPlot) Object.assign(content, {role: "img", ariaLabel: `Plot: ${model.heading}. The CSV button gives its data.`})

  function showParts() {
    const parts = model.parts, isDrawn = "job" in parts
    isDrawn ? setHTML(heading, parts.heading) : (heading.textContent = model.heading)
    heading.dataset.tag = parts.tag ?? ""
    setHTML(tools, (parts.tools ?? []).map((name) => `<button type="button" data-tool="${name}">${name}</button>`).join(""))
    setHTML(body, parts.body)
    setHTML(caption, parts.caption)
    el.classList.toggle("waiting", !isDrawn && (hasPlot || !model.content))
    el.classList.toggle("empty", Boolean(parts.empty))
    el.classList.remove("stale")
    dispatchEvent(new Event("explorer:drawn"))
  }

  function handleReply() {
    const {number, name, content, command, python} = model.reply
    if (!number) return
    if (name) return saveFile(new Blob([Uint8Array.from(atob(content), (character) => character.charCodeAt(0))]), name)
    document.getElementById("command").textContent = command
    document.getElementById("python").textContent = python
    document.getElementById("code").showModal()
  }

  function sendRequest(request) {
    model.send_msg(request)
    dispatchEvent(new Event("explorer:request"))
  }

  function sendInput({name, type, checked, value}) {
    if (name) sendRequest({input: name, value: type === "checkbox" ? String(checked) : value})
  }

  tools.addEventListener("click", ({target: {dataset: {tool}}}) => tool && sendRequest({tool, number: ++requestCount}))
  body.addEventListener("input", ({target}) => sendInput(target))
  body.addEventListener("click", ({target}) => target.matches("button") && sendInput(target))
  addEventListener("explorer:slow", () => el.classList.toggle("stale", model.parts.job < window.explorerJob))
  model.on("parts", showParts)
  model.on("reply", handleReply)
  showParts()
}
