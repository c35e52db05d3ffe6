// Element lookup and the notice bar.

export const getElement = (id) => document.getElementById(id);

/** Show `text` in the notice bar, or hide the bar if `text` is empty. */
export function showNotice(text, { isError = false, downloadUrl = null } = {}) {
  getElement("notice-text").textContent = text;
  getElement("notice").classList.toggle("error", isError);
  getElement("notice-link").hidden = !downloadUrl;
  if (downloadUrl) getElement("notice-link").href = downloadUrl;
  getElement("notice").hidden = !text;
}

export const showError = (error) => showNotice(error.message, { isError: true });
