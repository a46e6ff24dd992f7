// What has been typed into a form, which the tab keeps under the form's address until it is submitted.

export function openDraft() {
  const key = location.hash;
  const entries = new Map(JSON.parse(sessionStorage.getItem(key)));
  return {
    get: (name) => entries.get(name),
    set: (name, value) => sessionStorage.setItem(key, JSON.stringify([...entries.set(name, value)])),
    discard: () => sessionStorage.removeItem(key),
  };
}

export const discardDrafts = () => sessionStorage.clear();
