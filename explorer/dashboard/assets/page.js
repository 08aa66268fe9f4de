// Connects the page's links, buttons and history to the server, which decides what each change means.

const $ = (selector, root = document) => root.querySelector(selector)
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)]
const parseQuery = (query) => Object.fromEntries(new URLSearchParams(query))
const setHTML = (element, html) => element.lastHTML === html || (element.innerHTML = element.lastHTML = html)
const findInputs = (root) => $$("*", root).flatMap((element) =>
  element.matches("input, select, .noUi-handle") ? [element] : element.shadowRoot ? findInputs(element.shadowRoot) : [])

const THROTTLE_MS = 120, STALE_DELAY_MS = 450, POLL_INTERVAL_MS = 1000

// Bokeh gives its inputs no accessible name, and a slider announces the index of its stop.
function labelWidgets() {
  for (const widget of $$("[data-widget]")) {
    const inputs = findInputs(widget), {label, widget: name} = widget.dataset
    inputs.forEach((input, index) => {
      if (input.closest("label")) return Object.assign(widget, {role: "group", ariaLabel: label})
      input.ariaLabel = inputs.length > 1 ? `${label}, ${["shortest", "longest"][index]}` : label
      if (input.role === "slider") input.ariaValueText = $(`#value-${name}`).textContent
    })
  }
  for (const input of findInputs($("[data-panel]:not([hidden])"))) {
    const title = $(".bk-slider-title, .bk-label", input.getRootNode())
    if (title && !input.labels?.length) input.ariaLabel = title.textContent
  }
}

function showSidebar({texts, dimmed, source}) {
  for (const [id, html] of Object.entries(texts)) setHTML(document.getElementById(id), html)
  for (const control of $$("[data-control]")) control.classList.toggle("dimmed", dimmed.includes(control.dataset.control))
  document.body.dataset.source = source
}

function showTab(name) {
  if ($(`[data-panel="${name}"]`).hidden) $("main").scrollTop = 0
  for (const panel of $$("[data-panel]")) panel.hidden = panel.dataset.panel !== name
  for (const button of $$("[data-tab]")) button.ariaCurrent = String(button.dataset.tab === name)
}

function showMessages(messages) {
  const box = $("#problems")
  if (box.textContent !== messages.join("")) {
    box.replaceChildren(...messages.map((text) => Object.assign(document.createElement("p"), {textContent: text})))
  }
  box.hidden = !messages.length
}

function toggleTheme() {
  const page = document.documentElement.dataset
  localStorage.setItem("theme", (page.theme = page.theme === "dark" ? "light" : "dark"))
  for (const view of Bokeh.index.all_views()) {
    view.canvas_view?.primary.clear()
    view.request_repaint?.()
  }
}

export function render({model, view}) {
  let state = model.state, requestCount = state.request, pending = null
  let throttleTimer = null, staleTimer = null, needsHistoryEntry = false, polledVersion = null
  const bokehDocument = view.model.document
  const isAcknowledged = () => !pending && state.request >= requestCount

  function sendRequest(request) {
    document.body.dataset.state = "busy"
    model.send_msg({request: ++requestCount, open: false, changes: {}, gesture: null, ...request})
  }

  // During a drag, changes are merged and sent no faster than the server draws.
  function queueChanges(changes, {open = false, gesture = null} = {}) {
    pending = open || !pending ? {open, changes, gesture} : {...pending, changes: {...pending.changes, ...changes}}
    needsHistoryEntry ||= "tab" in changes
    document.body.dataset.state = "busy"
    if (throttleTimer === null) flushChanges()
  }

  function flushChanges() {
    clearTimeout(throttleTimer)
    throttleTimer = pending && setTimeout(flushChanges, THROTTLE_MS)
    if (pending) sendRequest(pending)
    pending = null
  }

  // Changing the URL takes the browser about as long as a repaint, so it is deferred until after one.
  function updateURL() {
    if (!isAcknowledged()) return
    const url = location.pathname + (state.query && "?" + state.query)
    if (url !== location.pathname + location.search) history[needsHistoryEntry ? "pushState" : "replaceState"](null, "", url)
    needsHistoryEntry = false
  }

  function showState() {
    if (model.state.version < state.version) return
    state = model.state
    if (window.explorerJob !== state.job) {
      window.explorerJob = state.job
      clearTimeout(staleTimer)
      staleTimer = setTimeout(() => {
        dispatchEvent(new Event("explorer:slow"))
        updateURL()
      }, STALE_DELAY_MS)
    }
    showSidebar(state)
    if (isAcknowledged()) {
      showTab(state.tab)
      $("#lesson").hidden = !state.in_lesson
      $("#lesson").classList.toggle("changed", state.differs_from_step)
      if (needsHistoryEntry || !state.progress) updateURL()
    }
    if (state.progress) {
      const [task, fraction] = state.progress
      $("#progress span").textContent = `${task}…`
      Object.assign($("progress"), {value: fraction ?? 0, hidden: fraction === null})
    } else {
      labelWidgets()
    }
    showMessages([...state.messages, ...(state.error ? [state.error] : [])])
    document.body.dataset.state = state.progress || !isAcknowledged() ? "busy" : "idle"
  }

  function showLesson() {
    const box = $("#lesson"), hasFocus = box.contains(document.activeElement) || box.needsFocus
    setHTML(box, model.lesson || "<p>Computing this step's figures…</p>")
    box.needsFocus = hasFocus && !model.lesson
    if (hasFocus && !box.contains(document.activeElement)) $(".primary", box)?.focus()
  }

  // Pressing a duration's track, not a thumb, selects one value instead of a range.
  function selectSingleDuration(event) {
    const track = event.target.closest(".duration-kind:not(.dimmed) .track")
    if (!track || event.composedPath().some((node) => node.matches?.(".noUi-handle"))) return
    const stops = track.dataset.stops.split(" "), name = track.closest("[data-control]").dataset.control
    let lastStop = null
    function selectStop({clientX}) {
      const {left, width} = findInputs(track)[0].closest(".noUi-base").getBoundingClientRect()
      const stop = stops[Math.round(Math.min(1, Math.max(0, (clientX - left) / width)) * (stops.length - 1))]
      if (stop !== lastStop) queueChanges({[name]: (lastStop = stop)}, {gesture: `press at ${event.timeStamp}`})
    }
    track.setPointerCapture(event.pointerId)
    track.onpointermove = selectStop
    track.onlostpointercapture = () => (track.onpointermove = null)
    selectStop(event)
  }

  // Panel delays a widget's change by 50 ms, but applies it at once when a message follows.
  bokehDocument.on_change(({model: changed, attr, sync}) => {
    const isControl = changed?.name && $(`[data-widget="${changed.name}"]`)
    if (sync && isControl && ["value", "active"].includes(attr)) queueMicrotask(() => sendRequest({}))
  })

  // When the socket is busy, Panel can leave its last message queued until another follows. A request forces one.
  setInterval(() => {
    if (document.body.dataset.state === "busy" && state.version === polledVersion && $("#lost").hidden) sendRequest({})
    polledVersion = state.version
  }, POLL_INTERVAL_MS)

  document.addEventListener("input", (event) => {
    const {dataset: {setting}, value} = event.composedPath()[0]
    if (setting) queueChanges({[setting]: (+value).toPrecision(4)})
  })

  document.addEventListener("click", (event) => {
    if (event.target.closest(".check > span")) findInputs(event.target.closest(".check"))[0].click()
    const target = event.composedPath().find((node) => node.matches?.("button, a"))
    if (!target) return
    updateURL()
    if (target.dataset.set) {
      if (target.dataset.tab) showTab(target.dataset.tab)
      queueChanges(parseQuery(target.dataset.set))
    } else if (target.matches("[href^='?']") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault()
      if (target.closest("#lessons")) {
        $("#lessons").hidePopover()
        $("#lesson").needsFocus = true
      }
      needsHistoryEntry = true
      $("main").scrollTop = 0
      queueChanges(parseQuery(target.search), {open: true})
    } else if (target.id === "theme") {
      toggleTheme()
    } else if (target.dataset.copy) {
      getSelection().selectAllChildren($(`#${target.dataset.copy}`))
      navigator.clipboard?.writeText(getSelection().toString())
    }
  })

  $("#controls").addEventListener("pointerdown", selectSingleDuration)
  addEventListener("popstate", () => {
    queueChanges(parseQuery(location.search), {open: true})
    needsHistoryEntry = false
  })
  addEventListener("explorer:drawn", () => state.request === requestCount && flushChanges())
  document.addEventListener("focusin", labelWidgets)
  addEventListener("explorer:request", () => sendRequest({}))
  bokehDocument.on_event("connection_lost", () => {
    updateURL()
    $("#lost").hidden = false
    $("#controls").inert = true
  })
  model.on("state", showState)
  model.on("lesson", showLesson)
  showState()
  showLesson()
  labelWidgets()
  $("#controls").inert = false
}
